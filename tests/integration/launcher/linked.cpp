// A doze application that links doze::pmpi, and also makes raw MPI calls.
#include "mpi/idle_gate.hpp"

namespace doze::test {

TEST_CASE_FIXTURE(mpi_fixture, "raw MPI calls and doze's operations notify each other") {
  set_policy(no_timer);
  idle_gate gate{*this};
  for (const int count : {1, 300000}) {
    std::vector<int> data(static_cast<std::size_t>(count));
    if (rank == 1) {
      gate.wait();
      MPI_Send(make_sequence(data.size()).data(), count, MPI_INT, 0, 0, native_comm);
      MPI_Recv(data.data(), count, MPI_INT, 0, 0, native_comm, MPI_STATUS_IGNORE);
    } else {
      gate.open_when_idle();
      CHECK(!run_for_error(io, world.async_receive(data, 1, tag{0}, deferred)));
      std::this_thread::sleep_for(50ms);
      CHECK(!run_for_error(io, world.async_send(data, 1, tag{0}, deferred)));
    }
    CHECK(data == make_sequence(data.size()));
  }
  if (rank == 0) CHECK(get_stats().wakeups.doorbell >= 2);
}

}  // namespace doze::test
