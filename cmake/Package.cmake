# What `cpack` makes: a .tar.gz, and where dpkg is installed a .deb.

set(CPACK_PACKAGE_NAME convolt)
set(CPACK_PACKAGE_FILE_NAME convolt-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION
  "A command, and a library for C and C++. A GPU also needs NVIDIA's driver, cuDNN 9, cuBLAS and NVRTC.")
set(CPACK_PACKAGE_CONTACT Convolt CACHE STRING "The maintainer named in the .deb")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)

# What the decoders load on demand. Since 1.16, libheif's codecs are packages of their own.
include(ImageLibraries)
set(recommended)
if(TIFF_FOUND)
  list(APPEND recommended libtiff6)
endif()
if(HEIF_FOUND)
  list(APPEND recommended libheif1)
  if(HEIF_VERSION VERSION_GREATER_EQUAL 1.16)
    list(APPEND recommended libheif-plugin-aomdec libheif-plugin-libde265)
  endif()
endif()
find_package(CURL 7.85)
if(CURL_FOUND)
  list(APPEND recommended libcurl4)
endif()
list(JOIN recommended ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS)

set(CPACK_GENERATOR TGZ)
find_program(CPACK_CONVOLT_SHLIBDEPS dpkg-shlibdeps)
if(CPACK_CONVOLT_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()

set(CPACK_CONVOLT_BINARY_DIR ${PROJECT_BINARY_DIR})
set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/cmake/PackageDependencies.cmake)
include(HeaderLicences)
convolt_install_header_licences(${doc_dir}/bundled)
install(CODE "
  set(library \"$<TARGET_FILE:convolt>\")
  set(library_dir \"${CMAKE_INSTALL_LIBDIR}/convolt\")
  set(licence_dir \"${doc_dir}/bundled\")
  include(\"${PROJECT_SOURCE_DIR}/cmake/BundleLibraries.cmake\")"
  COMPONENT bundled EXCLUDE_FROM_ALL)

include(CPack)
