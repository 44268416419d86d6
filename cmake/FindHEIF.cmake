# Finds libheif, and sets HEIF_INCLUDE_DIRS and HEIF_LIBRARIES. Its own package file would end the
# build wherever one of its plug-ins isn't installed.

find_path(HEIF_INCLUDE_DIR libheif/heif_version.h)
find_library(HEIF_LIBRARY heif)
set(HEIF_INCLUDE_DIRS ${HEIF_INCLUDE_DIR})
set(HEIF_LIBRARIES ${HEIF_LIBRARY})
if(EXISTS ${HEIF_INCLUDE_DIR}/libheif/heif_version.h)
  file(STRINGS ${HEIF_INCLUDE_DIR}/libheif/heif_version.h HEIF_VERSION
    REGEX "define LIBHEIF_VERSION ")
  string(REGEX MATCH "[0-9]+[0-9.]*" HEIF_VERSION "${HEIF_VERSION}")
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(HEIF
  REQUIRED_VARS HEIF_LIBRARY HEIF_INCLUDE_DIR VERSION_VAR HEIF_VERSION)
