// Resource exhaustion and signals, on two ranks.
#include <sys/resource.h>

#include <csignal>

#include "mpi/fixture.hpp"
#include "support/count_new.hpp"

namespace doze::test {

TEST_SUITE_BEGIN("limits");

// This case must run first, before rank 1 has opened rank 0's doorbell.
TEST_CASE_FIXTURE(mpi_fixture,
                  "without free descriptors, a new io_context fails and an existing one works") {
  asio::io_context second_context;
  int value = 5 * rank;
  rlimit saved_limit{};
  getrlimit(RLIMIT_NOFILE, &saved_limit);
  const int lowest_free_fd = dup(0);
  close(lowest_free_fd);
  [[maybe_unused]] const rlimit exhausted_limit{static_cast<rlim_t>(lowest_free_fd),
                                                saved_limit.rlim_max};
  MPI_Sendrecv_replace(&value, 0, MPI_INT, peer, 0, peer, 0, native_comm, MPI_STATUS_IGNORE);
#ifndef __SANITIZE_ADDRESS__  // UBSan's check of a virtual call needs a pipe.
  setrlimit(RLIMIT_NOFILE, &exhausted_limit);
  CHECK_THROWS_WITH(mpi::communicator(second_context.get_executor(), native_comm),
                    doctest::Contains("Too many open files"));
#endif
  if (rank == 1) std::this_thread::sleep_for(50ms);
  CHECK(!(rank == 1 ? run_for_error(io, world.async_send(value, 0, tag{0}, deferred))
                    : run_for_error(io, world.async_receive(value, 1, tag{0}, deferred))));
  setrlimit(RLIMIT_NOFILE, &saved_limit);
  CHECK(value == 5);
}

TEST_CASE_FIXTURE(mpi_fixture, "no receive is lost when memory runs out with 100,000 pending") {
  std::vector<int> values(150000, -1);
  int initiated_count = 0;
  int success_count = 0;
  const auto count_success = [&](error_code error, auto&&...) { success_count += error ? 0 : 1; };
  if (rank == 0) {
    try {
      for (int& value : values) {
        operator_new_should_throw = initiated_count >= 100000;
        world.async_receive(value, 1, tag{0}, count_success);
        ++initiated_count;
      }
    } catch (const std::bad_alloc&) {
      operator_new_should_throw = false;
      CHECK(initiated_count >= 100000);
    }
    CHECK((initiated_count < std::ssize(values) || operator_new_call_count == 0));
    operator_new_should_throw = false;
  }
  MPI_Bcast(&initiated_count, 1, MPI_INT, 0, native_comm);
  values.resize(static_cast<std::size_t>(initiated_count));
  run_coroutine([&]() -> task {
    for (int i = 0; rank == 1 && i < initiated_count; ++i)
      co_await world.async_send(i, 0, tag{0}, deferred);
  });
  if (rank == 0)
    CHECK((success_count == initiated_count && values == make_sequence(values.size())));
}

TEST_CASE_FIXTURE(mpi_fixture, "a transfer completes after its receiver is stopped and continued") {
  set_policy(no_timer);
  int peer_pid = getpid();
  MPI_Bcast(&peer_pid, 1, MPI_INT, 1, native_comm);
  std::vector<int> data = rank == 0 ? make_sequence(1 << 20) : std::vector<int>(1 << 20);
  run_coroutine([&]() -> task {
    if (rank == 1) {
      co_await world.async_receive(data, 0, tag{0}, use_awaitable);
      co_return;
    }
    co_await async_sleep(50ms);
    kill(peer_pid, SIGSTOP);
    world.async_send(data, 1, tag{0}, expect_success);
    co_await async_sleep(300ms);
    CHECK(get_stats().tests < 100000);
    kill(peer_pid, SIGCONT);
  });
  CHECK(data == make_sequence(1 << 20));
}

TEST_SUITE_BEGIN("killed");

// check-environments runs this case, and checks how the job ends.
TEST_CASE_FIXTURE(mpi_fixture, "a rank is killed while the other waits for it") {
  if (rank == 1) std::this_thread::sleep_for(50ms), kill(getpid(), SIGKILL);
  CHECK(run_for_error(io, world.async_receive(rank, 1, tag{0}, deferred)));
}

}  // namespace doze::test
