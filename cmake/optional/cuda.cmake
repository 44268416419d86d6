find_package(CUDAToolkit 12.3 REQUIRED)
find_package(CUDNN 9 REQUIRED)

if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
if(NOT CMAKE_CUDA_ARCHITECTURES AND "$ENV{CUDAARCHS}" STREQUAL "")
  # A GPU that has no code of its own compiles Hopper's PTX when it first loads it.
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND CMAKE_CUDA_ARCHITECTURES 100-real 120-real)
  endif()
endif()
set(CMAKE_CUDA_STANDARD 20)
enable_language(CUDA)
if(CMAKE_VERSION VERSION_LESS 3.25.2)  # Debian 12's doesn't know the flag yet.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()

set(libraries CUDNN::cudnn CUDA::cublasLt CUDA::cudart_static)

set(program [[
#include <cublasLt.h>
#include <cudnn_graph.h>
#include <nvrtc.h>
#include <nvtx3/nvToolsExt.h>

#include <functional>  // An nvcc may accept the host's compiler, and still fail on its library.

int main() { return static_cast<int>(cudnnGetVersion() + cublasLtGetVersion()); }
]])
