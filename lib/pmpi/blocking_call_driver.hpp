#pragma once

#include <sched.h>

#include <boost/unordered/unordered_flat_map.hpp>
#include <optional>

#include "mpi/progress/engine.hpp"
#include "pmpi/blocking_call.hpp"
#include "pmpi/call_sleeper.hpp"

namespace doze::detail {

/// Drives the wake-up protocol from inside the program's own MPI calls.
///
/// The program's call always runs, so its results and errors are MPI's. While it polls for
/// progress, a hook calls run_step(), which does what the scheduler does for the library's
/// operations.
class blocking_call_driver {
 public:
  /// Needs the engine's lock. Without `policy`, the calls notify other ranks and never sleep.
  blocking_call_driver(engine& shared, const std::optional<wait_policy>& policy);

  /// Called between two polls of MPI's. It does nothing unless the engine's lock is free, because
  /// its holder may be waiting for a lock of MPI's that this thread holds.
  void run_step(bool may_hold_mpi_lock) noexcept;

  /// Called when a thread enters Open MPI's wait, where it blocks if another thread is polling.
  /// Call it without the lock.
  void on_mpi_wait(blocking_call& call) noexcept;
  /// Called when a thread that has not polled returns from Open MPI's wait. Needs no lock.
  void on_woken_by_mpi() noexcept {
    if (sleeper_ && blocked_thread_count_.load(std::memory_order_relaxed) > 1) sched_yield();
  }

  /// Whether a thread may block in MPI without polling, so that no call may be `deferred`.
  [[nodiscard]] bool may_block_unobserved() const noexcept { return may_block_unobserved_; }
  [[nodiscard]] bool needs_status() const noexcept { return engine_.registry.needs_status(); }

  // The rest needs the engine's lock.

  /// Before MPI runs a call that is `started`.
  void begin_call(blocking_call& call) noexcept {
    if (call.outer == nullptr && current_call == nullptr) add_blocked_threads(1);
    for (unsigned i = 0; i < call.operation_count; ++i) engine_.protocol.start(call.operations[i]);
    if (!may_block_unobserved_) return;
    ++engine_.unobserved_call_count;
    engine_.protocol.cancel_sleep();
    engine_.protocol.flush(false);
  }
  /// Before MPI runs a call that is `deferred`, or when it first polls.
  void begin_one_sided(blocking_call& call) noexcept;
  /// After a call that is `started`, or at a later stage.
  void end_call(blocking_call& call) noexcept;
  /// After a call that is `nonblocking`.
  void end_nonblocking_call(bool has_polled) noexcept {
    // Without exact events, any poll may have completed another thread's call.
    if (has_polled && !engine_.protocol.has_exact_events()) engine_.protocol.cancel_sleep();
    if (has_polled || engine_.protocol.needs_flush()) engine_.protocol.flush(has_polled);
  }

  /// After the program's own test has found nothing. Returns whether to call yield_in_test().
  bool on_failed_test() noexcept;
  /// Call it without the lock.
  void yield_in_test() noexcept;

  [[nodiscard]] const counters& get_totals() noexcept;

 private:
  enum class action : unsigned char { poll, yield, sleep_as_leader, sleep_as_follower };

  /// Each thread predicts its own waits.
  struct thread_state {
    spin_policy blocking;
    spin_policy testing;  // For the program's own loops of tests.
    time_point last_test;
    unsigned test_count = 0;  // Since then.
  };

  thread_state& get_thread_state() const noexcept;
  action choose_action(blocking_call& call, bool may_hold_mpi_lock);
  void on_first_poll(blocking_call& call) noexcept;
  void begin_wait(blocking_call& call, time_point now) noexcept;
  void end_wait(blocking_call& call) noexcept;
  bool classify_batch(blocking_call& call, time_point now);
  cpu_demand get_cpu_demand(int own_call_count) noexcept;
  void add_blocked_threads(int count) noexcept {
    blocked_thread_count_.store(blocked_thread_count_.load(std::memory_order_relaxed) + count,
                                std::memory_order_relaxed);
  }
  void yield(spin_policy& policy) noexcept;

  engine& engine_;
  const wait_policy policy_;
  const wait_policy testing_policy_;
  const int ranks_per_cpu_;
  const bool may_block_unobserved_;
  std::atomic<int> blocked_thread_count_ = 0;       // In a call that has been started.
  mutable std::atomic<unsigned> thread_count_ = 0;  // That have ever waited.
  counters totals_;
  std::atomic<std::uint64_t> yield_count_ = 0;
  std::optional<call_sleeper> sleeper_;
  // By the name of the call, because each polls in its own way.
  boost::unordered_flat_map<const char*, activity_detector> detectors_;
};

/// Null unless MPI is initialized and the wrappers see all of the program's calls.
inline constinit std::atomic<blocking_call_driver*> active_driver = nullptr;

}  // namespace doze::detail
