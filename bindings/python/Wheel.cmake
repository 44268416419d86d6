# What a wheel holds besides the Python files. It is laid out as an installation is.

# A wheel can't hold links, so the library has a single name.
set_property(TARGET convolt PROPERTY VERSION)
set_property(TARGET convolt PROPERTY SOVERSION)
set_target_properties(convolt PROPERTIES OUTPUT_NAME convolt_python_${PROJECT_VERSION})
set_target_properties(convolt_cli PROPERTIES INSTALL_RPATH $ORIGIN/../lib)

install(TARGETS convolt_python DESTINATION .)
install(TARGETS convolt convolt_cli)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/models DESTINATION share/convolt)
if(TARGET convolt_cuda)
  set_target_properties(convolt_cuda PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS convolt_cuda DESTINATION lib)
endif()

# The licences of what is compiled in, and of the libraries that auditwheel will add.
set(licences ${SKBUILD_METADATA_DIR}/licenses/bundled)
file(GLOB nanobind_licence ${nanobind_folder}/../../nanobind-*.dist-info/licenses/LICENSE)
install(FILES ${nanobind_licence} DESTINATION ${licences} RENAME nanobind.txt)
include(HeaderLicences)
convolt_install_header_licences(${licences})
install(CODE "
  set(library \"$<TARGET_FILE:convolt>\")
  set(licence_dir \"${licences}\")
  include(\"${PROJECT_SOURCE_DIR}/cmake/BundleLibraries.cmake\")")
