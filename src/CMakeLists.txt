find_package(EXPAT REQUIRED)
find_package(fmt REQUIRED)
find_package(Iconv REQUIRED)
find_package(JPEG REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PNG REQUIRED)
find_package(Threads REQUIRED)
find_package(Utf8proc REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(ZLIB REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)
include(ImageLibraries)

set(folders core ir ops passes runtime formats dist data report objective frontends session train
    tasks ../bindings/c)
list(TRANSFORM folders APPEND /*.cpp OUTPUT_VARIABLE patterns)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
list(FILTER sources EXCLUDE REGEX /formats/image/optional/)

add_library(convolt_objects OBJECT ${sources})
target_include_directories(convolt_objects PUBLIC ${PROJECT_SOURCE_DIR}/include .)
target_include_directories(convolt_objects PRIVATE ../bindings)
target_include_directories(convolt_objects SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_compile_definitions(convolt_objects PUBLIC CONVOLT_VERSION="${PROJECT_VERSION}")
target_link_libraries(convolt_objects
  PUBLIC fmt::fmt
  PRIVATE Iconv::Iconv JPEG::JPEG nlohmann_json::nlohmann_json PNG::PNG Threads::Threads
          EXPAT::EXPAT Utf8proc::Utf8proc ZLIB::ZLIB
          $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp> ${CMAKE_DL_LIBS})

foreach(package ${image_packages})
  string(TOLOWER ${package} name)
  file(GLOB decoder CONFIGURE_DEPENDS formats/image/optional/${name}*.cpp)
  target_sources(convolt_objects PRIVATE ${decoder})
  target_include_directories(convolt_objects SYSTEM PRIVATE ${${package}_INCLUDE_DIRS})
  # libheif and libtiff are loaded on demand, so only their headers are used here.
  if(package MATCHES "GIF|WebP")
    target_link_libraries(convolt_objects PRIVATE ${${package}_LIBRARIES})
  endif()
endforeach()
set_source_files_properties(formats/image/decode.cpp PROPERTIES
  COMPILE_DEFINITIONS "${image_definitions}")

set_source_files_properties(tasks/segment/pixel_scores.cpp PROPERTIES COMPILE_OPTIONS -fopenmp-simd)

# libcurl is loaded on demand too.
find_package(CURL 7.85)
if(CURL_FOUND)
  target_include_directories(convolt_objects SYSTEM PRIVATE ${CURL_INCLUDE_DIRS})
  set_source_files_properties(frontends/hub/http.cpp PROPERTIES COMPILE_DEFINITIONS CONVOLT_CURL)
endif()

file(RELATIVE_PATH to_models
  ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_DATADIR}/convolt/models)
set_source_files_properties(core/installation.cpp PROPERTIES
  COMPILE_DEFINITIONS CONVOLT_LIBRARY_TO_MODELS="${to_models}")

# What users link: only the names marked CONVOLT_API are exported.
add_library(convolt SHARED)
add_library(Convolt::convolt ALIAS convolt)
target_link_libraries(convolt PRIVATE convolt_objects)
target_include_directories(convolt PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(convolt PUBLIC cxx_std_20)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(convolt PRIVATE LINKER:--version-script=${exports} LINKER:--as-needed)
# Before 1.0, each minor version may change the binary interface.
set_target_properties(convolt PROPERTIES LINK_DEPENDS ${exports}
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# The same code with its internal names in reach, for the tests and the modules.
add_library(convolt_internal STATIC)
target_link_libraries(convolt_internal PUBLIC convolt_objects)

# All of it, with the files that only register a layer or a kernel.
add_library(convolt_whole INTERFACE)
target_link_libraries(convolt_whole INTERFACE $<LINK_LIBRARY:WHOLE_ARCHIVE,convolt_internal>)

foreach(backend cpu cuda mpi nccl)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/backends/${backend}/CMakeLists.txt)
    add_subdirectory(backends/${backend})
  endif()
endforeach()
convolt_group_sources(convolt_objects)
