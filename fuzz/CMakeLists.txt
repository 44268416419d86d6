# A project of its own, as it needs Clang and only the parsers. scripts/fuzz builds and runs it.
cmake_minimum_required(VERSION 3.25)
project(ConvoltFuzz LANGUAGES CXX)

cmake_path(GET PROJECT_SOURCE_DIR PARENT_PATH root)
list(APPEND CMAKE_MODULE_PATH ${root}/cmake)

find_package(EXPAT REQUIRED)
find_package(fmt REQUIRED)
find_package(Iconv REQUIRED)
find_package(JPEG REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PNG REQUIRED)
find_package(Utf8proc REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(ZLIB REQUIRED)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD ON)
include(Unity)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER
      ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${root} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

include_directories(${root}/include ${root}/src ${root}/tests)
link_libraries(fmt::fmt Iconv::Iconv JPEG::JPEG nlohmann_json::nlohmann_json PNG::PNG
               EXPAT::EXPAT Utf8proc::Utf8proc ZLIB::ZLIB
               $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)

file(GLOB samples CONFIGURE_DEPENDS ${root}/tests/formats/*_samples.cpp)
add_executable(write_corpus write_corpus.cpp ${samples})
convolt_group_sources(write_corpus)

# The front ends only build on these, so they go without instrumentation.
file(GLOB_RECURSE tables CONFIGURE_DEPENDS ${root}/src/ir/*.cpp ${root}/src/ops/*.cpp
     ${root}/src/tasks/*/layer.cpp)
foreach(pass lower prune replace_head settle_module strided_view)
  list(APPEND tables ${root}/src/passes/${pass}.cpp)
endforeach()
add_library(tables OBJECT ${tables})
convolt_group_sources(tables)

set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
add_compile_options(${sanitizers} -O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS)
add_link_options(${sanitizers})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
     ${root}/src/core/*.cpp ${root}/src/formats/*.cpp ${root}/src/frontends/*.cpp)
foreach(part built_in_normalization class_names class_order digest fingerprint fit_channels
        follow_weights originals provenance samples training_record)
  list(APPEND sources ${root}/src/data/${part}.cpp)
endforeach()
list(FILTER sources EXCLUDE REGEX "/formats/image/optional/|/onnx/export.cpp")
set_source_files_properties(${root}/src/core/version.cpp PROPERTIES
  COMPILE_DEFINITIONS CONVOLT_VERSION="0")
set_source_files_properties(${root}/src/core/installation.cpp PROPERTIES
  COMPILE_DEFINITIONS CONVOLT_LIBRARY_TO_MODELS="models")
add_library(parsers STATIC entry.cpp ${sources})
convolt_group_sources(parsers)

# Each targets/NAME.cpp becomes fuzz_NAME.
file(GLOB targets CONFIGURE_DEPENDS targets/*.cpp)
foreach(source ${targets})
  cmake_path(GET source STEM name)
  add_executable(fuzz_${name} ${source} $<TARGET_OBJECTS:tables>)
  set_target_properties(fuzz_${name} PROPERTIES UNITY_BUILD OFF)
  target_include_directories(fuzz_${name} PRIVATE .)
  target_link_libraries(fuzz_${name} PRIVATE parsers)
endforeach()
# Nothing refers to the files that register ONNX's operators.
set_property(TARGET fuzz_onnx PROPERTY LINK_LIBRARY_OVERRIDE_parsers WHOLE_ARCHIVE)
