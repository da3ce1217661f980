#pragma once

#include <atomic>
#include <boost/intrusive/list.hpp>
#include <optional>

#include "mpi/progress/engine.hpp"
#include "pmpi/blocking_call.hpp"
#include "scheduler/sleep_log.hpp"
#include "scheduler/stall_report.hpp"

namespace doze::detail {

/// Puts threads to sleep inside the program's blocking calls.
///
/// One thread, the *leader*, arms the transport and blocks in epoll for the whole process. Other
/// threads that have polled since the arming are *followers*, and block on a futex. Whatever
/// returns the protocol to `polling` wakes them all, because any event may have completed any call.
///
/// Except for block(), its members need the engine's lock.
class call_sleeper {
 public:
  using wait_state = blocking_call::wait_state;

  enum class role : unsigned char {
    none,
    successor,  ///< It cannot lead until the previous leader has run, so it should yield.
    leader,
    follower,
  };

  /// Keeps references to its arguments.
  call_sleeper(engine& shared, const wait_policy& policy, counters& totals);

  void begin_wait(wait_state& wait) noexcept { waits_.push_back(wait); }
  void end_wait(wait_state& wait) noexcept;

  /// Call it at each step. It restarts the count of idle polls if the protocol has changed state.
  void observe_generation(wait_state& wait) noexcept;

  /// Takes one step towards a sleep. If it returns `leader` or `follower`, the caller must release
  /// the lock and call block(). With `may_hold_mpi_lock`, the sleep may delay other threads, so it
  /// is short.
  role approach_sleep(wait_state& wait, bool is_idle, bool may_hold_mpi_lock, time_point now);
  void block(wait_state& wait, role thread_role) noexcept;
  /// Call it when the thread has the lock again after block().
  void end_sleep(wait_state& wait) noexcept;

  /// Restarts the backoff of timer polling.
  void on_transfer_progress(time_point now) noexcept;

  [[nodiscard]] bool is_recording(const wait_state& wait) const noexcept {
    return leader_ == &wait;
  }

 private:
  role commit_sleep(wait_state& wait, bool may_hold_mpi_lock, time_point now);
  void interrupt() noexcept;
  void report_stalls(time_point now);

  engine& engine_;
  const wait_policy& policy_;
  counters& totals_;
  sleep_backoff backoff_{policy_};
  stall_report stall_report_;
  sleep_log log_;
  boost::intrusive::list<wait_state> waits_;
  const wait_state* leader_ = nullptr;  // For the protocol's current generation.
  time_point last_progress_;
  bool has_followers_ = false;
  std::atomic<std::uint32_t> interruption_count_ = 0;

  /// While it is set, the members below belong to a leader that does not hold the lock.
  std::atomic<bool> is_poller_in_use_ = false;
  poller poller_;
  unique_fd interrupter_;
  epoll_registration interrupter_registration_;
  std::optional<epoll_registration> doorbell_registration_;
  transport_monitor transport_{poller_};
};

}  // namespace doze::detail
