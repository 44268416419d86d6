if(NOT CONVOLT_MPI)
  return()
endif()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI 3 QUIET COMPONENTS CXX)
if(NOT MPI_CXX_FOUND)
  message(STATUS "Building without MPI, which training in several processes needs")
  return()
endif()

add_library(convolt_mpi MODULE mpi_group.cpp)
target_link_libraries(convolt_mpi PRIVATE convolt_internal MPI::MPI_CXX)
target_link_options(convolt_mpi PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed LINKER:-z,defs)
