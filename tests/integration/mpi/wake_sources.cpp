// wake_source: a descriptor of the application that signals the arrival of messages.
#include <sys/eventfd.h>

#include "fixture.hpp"
#include "os/system.hpp"
#include "support/unwrapped_mpi.hpp"

namespace doze::test {
namespace {

struct wake_source_fixture : mpi_fixture {
  /// The messages bypass the wrappers, so only the wake source can wake rank 1. A thread simulates
  /// the device, which signals the descriptor after the message is sent.
  void exchange_messages(int count, const std::function<bool(int)>& should_signal) {
    for (int i = 0; i < count; ++i) {
      if (rank == 0) {
        find_unwrapped<decltype(PMPI_Recv)>("PMPI_Recv")(nullptr, 0, MPI_INT, 1, 1, native_comm,
                                                         MPI_STATUS_IGNORE);
        find_unwrapped<decltype(PMPI_Send)>("PMPI_Send")(&i, 1, MPI_INT, 1, 0, native_comm);
        continue;
      }
      int value = -1;
      MPI_Request request = MPI_REQUEST_NULL;
      find_unwrapped<decltype(PMPI_Irecv)>("PMPI_Irecv")(&value, 1, MPI_INT, 0, 0, native_comm,
                                                         &request);
      mpi::async_wait(io.get_executor(), mpi::request{request}, expect_success);
      // Request the message only after the scheduler has gone to sleep.
      io.restart();
      io.poll();
      find_unwrapped<decltype(PMPI_Send)>("PMPI_Send")(nullptr, 0, MPI_INT, 0, 1, native_comm);
      const std::jthread device{[&] {
        std::this_thread::sleep_for(4ms);
        if (should_signal(i)) eventfd_write(event.get(), 1);
      }};
      run_until_done(io);
      CHECK(value == i);
    }
  }

  detail::unique_fd event{eventfd(0, EFD_NONBLOCK)};
  std::function<void()> acknowledge = [this] {
    eventfd_t ignored = 0;
    eventfd_read(event.get(), &ignored);
  };
};

}  // namespace

TEST_SUITE_BEGIN("2");

TEST_CASE_FIXTURE(wake_source_fixture,
                  "messages arrive although a wake source misses every tenth signal") {
  const wake_source source{io.get_executor(), event.get(), {}, acknowledge, coverage::all};
  exchange_messages(30, [](int i) { return i % 10 != 9; });
  if (rank == 0) return;
  CHECK(get_stats().wakeups.wake_source >= 1);
  CHECK(get_stats().unannounced >= 1);
}

TEST_CASE_FIXTURE(wake_source_fixture,
                  "a wake source that is always readable or always busy causes no spinning") {
  for (const arm_result result : {arm_result::armed, arm_result::busy, arm_result::unavailable}) {
    std::uint64_t arm_count = 0;
    const counters before = get_stats();
    eventfd_write(event.get(), 1);
    const auto arm = [&] {
      ++arm_count;
      return result;
    };
    const wake_source source{io.get_executor(), event.get(), arm, {}, coverage::all};
    run_coroutine([&]() -> task {
      int value = 0;
      if (rank == 0) co_await async_sleep(300ms);
      if (rank == 0) co_await world.async_send(1, 1, tag{0}, use_awaitable);
      if (rank == 1) co_await world.async_receive(value, 0, tag{0}, use_awaitable);
      CHECK(value == rank);
    });
    const std::uint64_t timer_wakeup_count = get_stats().wakeups.timer - before.wakeups.timer;
    // Each timer wake-up arms again. A scheduler that spins would arm 100,000 times without any.
    CHECK(arm_count < 1000 + 4 * timer_wakeup_count);
  }
}

TEST_CASE_FIXTURE(mpi_fixture, "a wake source rejects an invalid descriptor") {
  CHECK_THROWS_AS(wake_source(io.get_executor(), -1, {}, {}), system_error);
}

}  // namespace doze::test
