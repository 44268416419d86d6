# The image formats whose libraries are optional. This sets `image_packages` to those that are found,
# and `image_definitions` to CONVOLT_GIF, CONVOLT_HEIF, CONVOLT_TIFF and CONVOLT_WEBP for them.

find_package(GIF 5.1)
find_package(HEIF 1.15)
find_package(TIFF 4.5)
find_package(WebP)

set(image_packages)
foreach(package GIF HEIF TIFF WebP)
  if(${package}_FOUND)
    list(APPEND image_packages ${package})
  endif()
endforeach()
list(TRANSFORM image_packages PREPEND CONVOLT_ OUTPUT_VARIABLE image_definitions)
list(TRANSFORM image_definitions TOUPPER)
