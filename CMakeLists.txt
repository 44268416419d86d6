cmake_minimum_required(VERSION 3.25)
project(Convolt VERSION 0.2.0 LANGUAGES CXX
        DESCRIPTION "Trains and runs vision networks on NVIDIA GPUs and CPUs")

option(CONVOLT_CUDA "Build the CUDA back end if CUDA and cuDNN are found" ON)
option(CONVOLT_MPI "Build the modules for several processes if MPI and NCCL are found" ON)
option(CONVOLT_CLI "Build the command" ${PROJECT_IS_TOP_LEVEL})
option(CONVOLT_INSTALL "Offer installation and packages" ${PROJECT_IS_TOP_LEVEL})
option(CONVOLT_TESTS "Build the tests" OFF)
option(CONVOLT_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(CONVOLT_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${CONVOLT_WERROR})
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)

find_program(CCACHE ccache)
if(CCACHE AND PROJECT_IS_TOP_LEVEL)
  # With a base folder, checkouts in different places share their results.
  set(launcher ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1
      ${CCACHE})
  set(CMAKE_CXX_COMPILER_LAUNCHER ${launcher})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${launcher})
endif()

# Designated initialisers leave fields out on purpose.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers>")

# A project that names no build type still gets kernels worth running.
add_compile_options("$<$<CONFIG:>:-O2;-DNDEBUG>")

# Debian 12's FindCUDAToolkit fails on a toolkit without nvToolsExt, but only for projects that ask
# for CMake 3.25. The policies stay those of 3.25.
if(CMAKE_VERSION VERSION_LESS 3.26)
  set(CMAKE_MINIMUM_REQUIRED_VERSION 3.24)
endif()

# The build tree is laid out as an installation is, so the shipped models are found in both.
include(GNUInstallDirs)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/convolt)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/models ${PROJECT_BINARY_DIR}/share/convolt/models SYMBOLIC)

include(cmake/Optional.cmake)
include(cmake/Unity.cmake)
add_subdirectory(src)
if(CONVOLT_CLI OR CONVOLT_TESTS)
  add_subdirectory(cli)
endif()
if(CONVOLT_EXAMPLES OR CONVOLT_TESTS)
  add_subdirectory(examples)
endif()
if(SKBUILD OR CONVOLT_TESTS)
  add_subdirectory(bindings/python)
endif()
if(CONVOLT_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tests/vendors)
  add_subdirectory(bench)
endif()
if(CONVOLT_INSTALL)
  include(cmake/Install.cmake)
  if(PROJECT_IS_TOP_LEVEL)
    include(cmake/Package.cmake)
  endif()
endif()
