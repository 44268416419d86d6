# Finds libwebp and its demuxer, and sets WebP_INCLUDE_DIRS and WebP_LIBRARIES.

find_path(WebP_INCLUDE_DIR webp/demux.h)
find_library(WebP_LIBRARY webp)
find_library(WebP_DEMUX_LIBRARY webpdemux)
set(WebP_INCLUDE_DIRS ${WebP_INCLUDE_DIR})
set(WebP_LIBRARIES ${WebP_DEMUX_LIBRARY} ${WebP_LIBRARY})

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(WebP
  REQUIRED_VARS WebP_LIBRARY WebP_DEMUX_LIBRARY WebP_INCLUDE_DIR)
