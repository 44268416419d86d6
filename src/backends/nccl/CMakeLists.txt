if(NOT TARGET convolt_cuda OR NOT TARGET convolt_mpi)
  return()
endif()

convolt_try_dependency(nccl "Building without NCCL, which training on several GPUs needs")
if(NOT CONVOLT_HAS_nccl)
  return()
endif()
include(${PROJECT_SOURCE_DIR}/cmake/optional/nccl.cmake)

add_library(convolt_nccl MODULE nccl_channel.cpp)
target_include_directories(convolt_nccl SYSTEM PRIVATE ${includes})
target_link_libraries(convolt_nccl PRIVATE convolt_internal ${libraries})
target_link_options(convolt_nccl PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed LINKER:-z,defs)
