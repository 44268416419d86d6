# Tests that link a vendor's library themselves, or stand in for part of one.

add_compile_options(-O0)

# A sanitizer's library has to be the first to load.
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
if(NOT "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${build_type}}" MATCHES "-fsanitize")
  add_library(no_threads MODULE no_threads.cpp)
  add_dependencies(test_cli no_threads)
endif()

if(TARGET convolt_cuda)
  find_package(CUDAToolkit REQUIRED)
  find_package(CUDNN REQUIRED)
  set(cuda ${PROJECT_SOURCE_DIR}/src/backends/cuda)
  add_executable(test_cudnn_errors cudnn_errors.cpp ${cuda}/cudnn/descriptor.cpp ${cuda}/handle.cpp)
  target_link_libraries(test_cudnn_errors PRIVATE test_support CUDNN::cudnn CUDA::toolkit)
  add_test(NAME cudnn_errors COMMAND test_cudnn_errors)
endif()

if(TARGET convolt_mpi)
  include(${PROJECT_SOURCE_DIR}/cmake/optional/mpi.cmake)
  add_executable(test_mpi_callers mpi_callers.cpp)
  target_link_libraries(test_mpi_callers PRIVATE test_support ${libraries})
  add_dependencies(test_mpi_callers convolt_mpi)
  add_test(NAME mpi_callers COMMAND test_mpi_callers)
  # One rank, which opens no connection.
  set_tests_properties(mpi_callers PROPERTIES ENVIRONMENT
    "OMPI_MCA_ess_singleton_isolated=1;OMPI_MCA_pml=ob1;OMPI_MCA_btl=self")
endif()
