if(NOT CONVOLT_CUDA)
  return()
endif()

find_package(CUDAToolkit 12.3)
if(CUDAToolkit_FOUND)
  find_package(CUDNN 9)
endif()
if(NOT CUDNN_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  message(STATUS "Building without the CUDA back end, which needs CUDA 12.3 or later and cuDNN 9")
  return()
endif()

if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
if(NOT CMAKE_CUDA_ARCHITECTURES)
  # Later GPUs compile the last one's PTX when they first load it.
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
enable_language(CUDA)
if(CMAKE_VERSION VERSION_LESS 3.25.2)  # Debian 12's doesn't know the flag yet.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.cu)
add_library(convolt_cuda MODULE ${sources})
target_compile_options(convolt_cuda PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-Xcompiler=-Wall,-Wextra,-Wno-missing-field-initializers>")
target_link_libraries(convolt_cuda PRIVATE
  convolt_internal CUDNN::cudnn CUDA::cublasLt CUDA::cudart_static)
# The module has its own copy of what it uses from the library, and exports none of it.
target_link_options(convolt_cuda PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed LINKER:-z,defs)
