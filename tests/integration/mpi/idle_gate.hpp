// Holds a rank back until its peers sleep, so that a test need not guess how long that takes.
#pragma once

#include "mpi/fixture.hpp"

namespace doze::test {

/// Completes after the first `interval` in which doze neither wakes up nor polls on this
/// coroutine's io_context. Spinning and timer polling prevent that; a slow machine only delays it.
inline task async_wait_until_idle(std::chrono::milliseconds interval = 50ms) {
  const asio::any_io_executor executor = co_await asio::this_coro::executor;
  for (;;) {
    const counters before = get_counters(executor);
    co_await async_sleep(interval);
    const counters after = get_counters(executor);
    if (after.wakeups.total() == before.wakeups.total() && after.tests == before.tests) co_return;
  }
}

/// In each round, one rank calls async_wait() and every other rank calls one open_when function.
class idle_gate {
 public:
  /// Collective over MPI_COMM_WORLD. The gate must outlive the run of the fixture's io_context.
  explicit idle_gate(mpi_fixture& fixture) : fixture_(fixture) {}

  /// Completes when every other rank has opened the gate for this round.
  task async_wait() {
    const long round = ++rounds_[fixture_.rank];
    for (int rank = 0; rank < fixture_.world.size(); ++rank)
      co_await async_wait_until([&] { return rounds_[rank] >= round; });
  }

  void wait() { run_until_done(fixture_.io, async_wait()); }

  /// Returns at once, and opens the gate when `condition` completes.
  void open_when(task condition) { spawn_task(fixture_.io, open_after(std::move(condition))); }

  void open_when_idle() { open_when(async_wait_until_idle()); }

  /// Opens the gate when the io_context next goes to sleep with an operation pending.
  void open_when_asleep() {
    open_when(async_wait_until([this, sleep_count = fixture_.get_stats().sleeps] {
      return fixture_.get_stats().sleeps > sleep_count;
    }));
  }

  /// Suspends `late_rank` until all other ranks are idle. On those it completes at once.
  task async_delay_rank(int late_rank) {
    if (fixture_.rank == late_rank) co_return co_await async_wait();
    open_when_idle();
  }

 private:
  task open_after(task condition) {
    co_await std::move(condition);
    ++rounds_[fixture_.rank];
  }

  mpi_fixture& fixture_;
  shared_counters rounds_;
};

}  // namespace doze::test
