# CPack reads this for each kind of package. The .tar.gz carries the libraries that Convolt needs,
# and the .deb names their packages. Neither counts those of the modules, which load on demand.

set(build ${CPACK_CONVOLT_BINARY_DIR})
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  list(APPEND CPACK_INSTALL_CMAKE_PROJECTS ${build} Convolt bundled /)
  return()
endif()

# dpkg-shlibdeps insists on a source package around it.
set(scratch ${build}/_CPack_Packages/depends)
file(WRITE ${scratch}/debian/control "")
file(WRITE ${scratch}/debian/triggers "activate-noawait ldconfig\n")
execute_process(
  COMMAND ${CPACK_CONVOLT_SHLIBDEPS} -O --warnings=0 ${build}/lib/libconvolt.so
  WORKING_DIRECTORY ${scratch}
  OUTPUT_VARIABLE depends OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "shlibs:Depends=" "" CPACK_DEBIAN_PACKAGE_DEPENDS "${depends}")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${scratch}/debian/triggers)
