add_executable(bench_candidates candidates.cpp)
target_link_libraries(bench_candidates PRIVATE convolt_whole)

if(TARGET convolt_cuda)
  find_package(CUDAToolkit REQUIRED)
  find_package(CUDNN REQUIRED)
  add_executable(bench_operators operators.cpp)
  target_link_libraries(bench_operators PRIVATE Convolt::convolt CUDNN::cudnn CUDA::cudart_static)
endif()
