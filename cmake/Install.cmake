# What `cmake --install` installs. Every path in it is relative, so it may be moved.

include(CMakePackageConfigHelpers)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})

# The .tar.gz brings other projects' libraries along in lib/convolt. Those need each other, and only
# the older kind of search path is passed on to them.
set_target_properties(convolt PROPERTIES INSTALL_RPATH $ORIGIN/convolt)
target_link_options(convolt PRIVATE LINKER:--disable-new-dtags)
install(TARGETS convolt EXPORT ConvoltTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

if(TARGET convolt_cli)
  set_target_properties(convolt_cli PROPERTIES
    INSTALL_RPATH "$ORIGIN/${bin_to_lib};$ORIGIN/${bin_to_lib}/convolt")
  install(TARGETS convolt_cli)
endif()

# Modules keep looking for the vendors' libraries where the build found them. One may have been
# left out of the build, as scripts/demo does without a driver.
foreach(module convolt_cuda convolt_mpi convolt_nccl)
  if(TARGET ${module})
    set_target_properties(${module} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS ${module} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} OPTIONAL)
    install(CODE "if(NOT EXISTS \"$<TARGET_FILE:${module}>\")
      message(STATUS \"Installing without ${module}, which hasn't been built\")
    endif()")
  endif()
endforeach()

set(doc_dir ${CMAKE_INSTALL_DATAROOTDIR}/doc/convolt)
install(DIRECTORY include/convolt TYPE INCLUDE)
install(DIRECTORY models DESTINATION ${CMAKE_INSTALL_DATADIR}/convolt)
install(DIRECTORY docs examples DESTINATION ${doc_dir}
  PATTERN __pycache__ EXCLUDE PATTERN CMakeLists.txt EXCLUDE)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION ${doc_dir})
install(FILES LICENSE DESTINATION ${doc_dir} RENAME copyright)

set(cmake_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Convolt)
install(EXPORT ConvoltTargets NAMESPACE Convolt:: FILE ConvoltTargets.cmake DESTINATION ${cmake_dir})
write_basic_package_version_file(ConvoltConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/ConvoltConfig.cmake ${PROJECT_BINARY_DIR}/ConvoltConfigVersion.cmake
  DESTINATION ${cmake_dir})

configure_file(cmake/convolt.pc.in convolt.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/convolt.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
