#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "ipc/doorbell.hpp"
#include "mpi/progress/error_handler.hpp"
#include "mpi/progress/handle_registry.hpp"
#include "mpi/progress/mpi_source.hpp"
#include "mpi/progress/request_table.hpp"
#include "os/biased_lock.hpp"
#include "policy/activity_detector.hpp"
#include "transport/transport_monitor.hpp"

namespace doze::detail {

/// The process's state for MPI. Any call of MPI can complete any request, so all schedulers share
/// one table, and whichever polls passes each completion to its operation's source.
class engine final : private wakeup_actions {
  doorbell doorbell_;  // The public members refer to it, so it is constructed first.

 public:
  /// Holds the engine's lock, which serializes doze's calls of MPI, and makes them return errors.
  class access {
   public:
    access() noexcept : owns_lock_(true) {
      DOZE_ASSERT(!inside_doze);
      mutex_.lock();
      inside_doze = true;
    }
    /// For polling, which is needless while another thread polls.
    explicit access(std::try_to_lock_t /*tag*/) noexcept : owns_lock_(mutex_.try_lock()) {
      inside_doze = owns_lock_;
    }
    access(const access&) = delete;
    access& operator=(const access&) = delete;
    ~access() {
      inside_doze = false;
      if (owns_lock_) mutex_.unlock();
    }

    explicit operator bool() const noexcept { return owns_lock_; }

    /// For assertions.
    static bool is_held() noexcept { return inside_doze && mutex_.is_locked(); }

   private:
    static inline constinit biased_lock mutex_;
    bool owns_lock_;
  };

  // Everything below needs an `access`.

  /// Constructs the engine on first use. Throws system_error unless this thread may call MPI now.
  /// lifetime.cpp defines it.
  static engine& start();
  /// For code that knows that the engine has been started.
  static engine& get() noexcept {
    DOZE_ASSERT(access::is_held());
    return *instance_;
  }

  /// Returns why this thread may not call MPI now, as a value of mpi::error; or MPI_SUCCESS.
  [[nodiscard]] int check_thread_access() const noexcept {
    const bool is_allowed = allows_any_thread_ || main_thread_ == __builtin_thread_pointer();
    return is_running && is_allowed ? MPI_SUCCESS : check_main_thread();
  }
  [[nodiscard]] int get_max_tag() const noexcept { return max_tag_; }
  /// Whether another thread may be in MPI while this one holds the lock.
  [[nodiscard]] bool is_concurrent() const noexcept {
    return is_thread_multiple_ || has_mpi_lock.load(std::memory_order_relaxed);
  }
  [[nodiscard]] const doorbell& get_doorbell() const noexcept { return doorbell_; }

  // Operations: engine.cpp.

  /// Starts a validated send or receive; or if `op.error` is set, completes it with that error.
  void initiate(request_op& op, const buffer_view& buffer);
  /// Starts an operation whose start() validates its arguments.
  void initiate(request_op& op);
  /// Waits for the request that the application has started.
  void adopt(request_op& op);
  void cancel(request_op& op, cancellation type);
  /// Moves the request and the owned buffer of `op` to a new operation that has no handler.
  void detach_handler(request_op& op);
  /// Called from inside an MPI call of doze's that keeps polling, such as MPI_Win_flush.
  static void serve_blocking_call() noexcept;

  // Polling: polling.cpp.

  void poll_hot();
  void poll_cold_chunk();
  /// Polls each operation once, even after a completion.
  void poll_every_operation();
  /// Makes MPI poll a fixed number of times, and records a slow batch as an event.
  activity_detector::activity poll_and_measure(bool is_recording);
  /// Records `bulk` as an event, and returns `activity`; unless a context switch explains it.
  activity_detector::activity apply_activity_hint(activity_detector::activity activity) noexcept;
  /// Polls until MPI has nothing to do. Returns false if there was any evidence.
  bool poll_until_idle(bool is_recording);

  /// Passes the events that this thread's polls have counted to the protocol.
  void collect_events() noexcept {
    if (consume_progress_events()) protocol.record_event();
  }
  /// Flushes the protocol after the table's polls.
  void flush() noexcept {
    protocol.flush(std::exchange(flushed_poll_count_, table.get_poll_count()) !=
                   table.get_poll_count());
  }
  /// See wakeup_protocol::commit_sleep(). The guarantee is `timed` for a faulty transport.
  std::optional<wakeup_protocol::sleep_plan> commit_sleep(transport_state transport,
                                                          const wait_policy& policy,
                                                          time_point now) noexcept;

  /// The counters of all schedulers that have used MPI. None may be running.
  [[nodiscard]] counters get_scheduler_totals() const noexcept;

  wakeup_protocol protocol;
  handle_registry registry{protocol};
  request_table table;
  std::vector<mpi_source*> sources;
  /// Wakes the threads that sleep in the program's own calls.
  std::function<void()> interrupt_blocking_calls;
  /// The program's calls that may be blocked in MPI without polling, while another thread polls.
  unsigned unobserved_call_count = 0;
  counters ended_scheduler_totals;
  int job_size;
  bool is_running = true;
  /// MPI has been seen to hold a lock, as it does for a progress thread of its own. Needs no
  /// `access`.
  static inline constinit std::atomic<bool> has_mpi_lock = false;

 private:
  engine(int rank, int size);

  bool signal_peer(slot_id peer) noexcept override { return doorbell_.signal(peer); }
  void clear_doorbell() noexcept override { doorbell_.clear(); }
  void interrupt_sleepers() noexcept override;

  [[nodiscard]] int check_main_thread() const noexcept;
  void run_step(request_op& op);
  void dispatch_step(request_op& op);
  void retry(request_op& op);
  void track_request(request_op& op);
  bool should_test_at_once(const request_op& op) noexcept;
  void process_completions();
  void finish_request(request_op& op);
  void resume(request_op& op);
  void complete(request_op& op);

  static inline engine* instance_ = nullptr;

  // An empty probe can take several times as long as an empty MPI_Request_get_status.
  activity_detector status_detector_;
  activity_detector probe_detector_;
  /// The original handles of the operations that have `is_registered`.
  boost::unordered_flat_map<const request_op*, MPI_Request> adopted_requests_;
  std::uint64_t flushed_poll_count_ = 0;
  std::uint64_t completion_count_ = 0;
  mutable const void* main_thread_ = nullptr;  // Once it has been identified.
  int max_tag_ = 0;
  unsigned immediate_test_count_ = 0;
  bool allows_any_thread_ = false;
  bool is_thread_multiple_ = false;
  bool was_last_probe_ = false;  // The last operation to complete was a probe.
};

pending_operation describe_operation(const request_op& op, time_point now) noexcept;

}  // namespace doze::detail
