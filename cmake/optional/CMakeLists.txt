# Builds the small program of one dependency; see ../Optional.cmake.
cmake_minimum_required(VERSION 3.24)
project(ConvoltDependency LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/..)
include(${PROJECT_SOURCE_DIR}/${dependency}.cmake)

set(source ${PROJECT_BINARY_DIR}/program.cpp)
if(CMAKE_CUDA_COMPILER_LOADED)
  set(source ${PROJECT_BINARY_DIR}/program.cu)
endif()
file(WRITE ${source} "${program}")
add_executable(program ${source})
target_link_libraries(program PRIVATE ${libraries})
target_include_directories(program SYSTEM PRIVATE ${includes})
# What those libraries need in turn may be found only when they load.
target_link_options(program PRIVATE LINKER:--allow-shlib-undefined)
