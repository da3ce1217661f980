// A PMPI profiler that counts the program's barriers.
#include <mpi.h>

#include <cstdio>

namespace {
int barrier_count = 0;
}  // namespace

int MPI_Barrier(MPI_Comm comm) {
  ++barrier_count;
  return PMPI_Barrier(comm);
}

int MPI_Finalize() {
  std::printf("the profiler saw %d barriers\n", barrier_count);
  return PMPI_Finalize();
}
