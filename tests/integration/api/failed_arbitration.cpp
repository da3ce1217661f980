// A blocking collective whose arbitration fails must not obstruct later ones.
#include <memory_resource>

#include "mpi/fixture.hpp"

namespace {

/// If positive, the number of the next MPI_Iallreduce call that fails, counting from one.
int calls_until_failure = 0;

}  // namespace

// Replaces the function through MPI's profiling interface.
extern "C" int MPI_Iallreduce(const void* send, void* receive, int count, MPI_Datatype datatype,
                              MPI_Op op, MPI_Comm comm, MPI_Request* request) {
  if (calls_until_failure > 0 && --calls_until_failure == 0) return MPI_ERR_INTERN;
  return PMPI_Iallreduce(send, receive, count, datatype, op, comm, request);
}

namespace doze::test {

TEST_CASE_FIXTURE(mpi_fixture, "a communicator can be created after an MPI_Iallreduce has failed") {
  // This resource never reuses an address, so a stale pointer cannot equal a later operation.
  std::pmr::monotonic_buffer_resource memory;
  const auto split_world = [&] {
    error_code result = asio::error::would_block;
    world.async_split(0, 0,
                      asio::bind_allocator(std::pmr::polymorphic_allocator<>{&memory},
                                           [&](error_code error, auto&&) { result = error; }));
    run_until_done(io);
    return result;
  };
  // The first call chooses the priority, and the second is the vote.
  for (const int failing_call : {1, 2}) {
    CAPTURE(failing_call);
    calls_until_failure = failing_call;
    CHECK(split_world() == mpi::error{MPI_ERR_INTERN});
    CHECK(std::exchange(calls_until_failure, 0) == 0);
    CHECK(split_world() == error_code{});
  }
}

}  // namespace doze::test
