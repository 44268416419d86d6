if(NOT CONVOLT_MPI)
  return()
endif()

convolt_try_dependency(mpi "Building without MPI, which training in several processes needs")
if(NOT CONVOLT_HAS_mpi)
  return()
endif()
include(${PROJECT_SOURCE_DIR}/cmake/optional/mpi.cmake)

add_library(convolt_mpi MODULE mpi_group.cpp)
target_link_libraries(convolt_mpi PRIVATE convolt_internal ${libraries})
target_link_options(convolt_mpi PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed LINKER:-z,defs)
