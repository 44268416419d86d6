# What `cmake --install` installs. Every path in it is relative, so it may be moved.

include(CMakePackageConfigHelpers)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})

# CMake leaves folders in the checkout out of an installed search path, but a library such as pip's
# cuDNN may well have been found in one.
get_cmake_property(settings CACHE_VARIABLES)
foreach(setting ${settings})
  if("${${setting}}" MATCHES "^(/[^;]*)/lib[^/;]*\\.so[.0-9]*$")
    cmake_path(IS_PREFIX CMAKE_SOURCE_DIR ${CMAKE_MATCH_1} is_in_checkout)
    if(is_in_checkout)
      list(APPEND folders_in_checkout ${CMAKE_MATCH_1})
    endif()
  endif()
endforeach()

# A target looks for libraries in the given folders, and then where the build found them.
#
# It has that search path in the build tree too, unless two paths are asked for. CMake would leave
# room for it there with empty entries, which make a program load libraries from whichever folder it
# is run in.
function(convolt_search_in target)
  set(folders ${ARGN} ${CMAKE_INSTALL_RPATH} ${folders_in_checkout})
  set_target_properties(${target} PROPERTIES
    INSTALL_RPATH "${folders}" INSTALL_RPATH_USE_LINK_PATH ON)
  if(NOT CMAKE_SKIP_INSTALL_RPATH AND NOT CMAKE_BUILD_RPATH)
    set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
  endif()
endfunction()

# The .tar.gz brings other projects' libraries along in lib/convolt. Those need each other, and only
# the older kind of search path is passed on to them.
convolt_search_in(convolt $ORIGIN/convolt)
target_link_options(convolt PRIVATE LINKER:--disable-new-dtags)
install(TARGETS convolt EXPORT ConvoltTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

if(TARGET convolt_cli)
  set(as_built $<PATH:RELATIVE_PATH,$<TARGET_FILE_DIR:convolt>,$<TARGET_FILE_DIR:convolt_cli>>)
  convolt_search_in(convolt_cli
    $ORIGIN/${bin_to_lib} $ORIGIN/${bin_to_lib}/convolt $ORIGIN/${as_built})
  install(TARGETS convolt_cli)
endif()

# A module may have been left out of the build, as scripts/demo does without a driver.
foreach(module convolt_cuda convolt_mpi convolt_nccl)
  if(TARGET ${module})
    convolt_search_in(${module})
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
