#include "poll_profiler.hpp"

#include <mpi.h>

namespace {
std::int64_t poll_work_count = 0;
}  // namespace

std::int64_t regressions::get_poll_work_count() { return poll_work_count; }

int MPI_Test(MPI_Request* request, int* flag, MPI_Status* status) {
  ++poll_work_count;
  return PMPI_Test(request, flag, status);
}

int MPI_Testany(int count, MPI_Request* requests, int* index, int* flag, MPI_Status* status) {
  poll_work_count += count;
  return PMPI_Testany(count, requests, index, flag, status);
}

int MPI_Testsome(int count, MPI_Request* requests, int* complete_count, int* indices,
                 MPI_Status* statuses) {
  poll_work_count += count;
  return PMPI_Testsome(count, requests, complete_count, indices, statuses);
}

int MPI_Request_get_status(MPI_Request request, int* flag, MPI_Status* status) {
  ++poll_work_count;
  return PMPI_Request_get_status(request, flag, status);
}

int MPI_Iprobe(int source, int tag, MPI_Comm comm, int* flag, MPI_Status* status) {
  ++poll_work_count;
  return PMPI_Iprobe(source, tag, comm, flag, status);
}

int MPI_Improbe(int source, int tag, MPI_Comm comm, int* flag, MPI_Message* message,
                MPI_Status* status) {
  ++poll_work_count;
  return PMPI_Improbe(source, tag, comm, flag, message, status);
}
