#include <mpi.h>

int main() { return MPI_Ibarrier(MPI_COMM_WORLD, nullptr); }
