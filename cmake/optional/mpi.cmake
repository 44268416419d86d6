set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI 3 QUIET REQUIRED COMPONENTS CXX)

set(libraries MPI::MPI_CXX)

set(program [[
#include <mpi.h>

int main() { return MPI_Ibarrier(MPI_COMM_WORLD, nullptr); }
]])
