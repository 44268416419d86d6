find_package(CUDAToolkit REQUIRED)
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES include REQUIRED)
find_library(NCCL_LIBRARY nccl HINTS ${CUDAToolkit_LIBRARY_DIR} PATH_SUFFIXES lib REQUIRED)

set(libraries ${NCCL_LIBRARY} CUDA::cudart_static)
set(includes ${NCCL_INCLUDE_DIR})

set(program [[
#include <nccl.h>

int main() { return *ncclGetLastError(nullptr); }
]])
