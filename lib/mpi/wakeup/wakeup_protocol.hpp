#pragma once

#include <optional>
#include <vector>

#include <doze/statistics.hpp>

#include "mpi/wakeup/operation_tracker.hpp"
#include "policy/sleep_backoff.hpp"
#include "policy/spin_policy.hpp"

namespace doze::detail {

/// The system calls that the protocol needs.
class wakeup_actions {
 public:
  /// Makes the doorbell of `peer` readable. Returns false if it cannot be reached.
  virtual bool signal_peer(slot_id peer) noexcept = 0;
  /// Reads this process's own doorbell.
  virtual void clear_doorbell() noexcept = 0;
  /// Wakes this process's sleeping threads and schedulers.
  virtual void interrupt_sleepers() noexcept = 0;

 protected:
  ~wakeup_actions() = default;
};

/// Decides whom this process wakes, and how long it may sleep. It calls neither MPI nor the kernel.
///
/// *Evidence* is the start or end of an operation, or an event that MPI reports from a poll.
///
/// 1. After evidence, flush() notifies the sleeping local ranks that share an operation with this
///    one. They poll, and do the same if they get evidence, so the exchange ends by itself.
/// 2. MPI can also send queued data without any event. So before a sleep, the process asks each
///    peer that it depends on to poll and then to wake it. The dependency is *settled* if neither
///    had evidence meanwhile. While the peer is busy with something else, timer polling is used.
/// 3. A sleep has only the fallback timeout if every rank that can advance an operation notifies,
///    or is heard through the transport.
///
/// One thread at a time may use it. docs/architecture.md draws the states.
class wakeup_protocol {
 public:
  enum class state : unsigned char {
    polling,    ///< Peers need not wake this process.
    observing,  ///< The epochs of its dependencies have been read. MPI must poll before arming.
    armed,      ///< Peers wake it from now on. MPI must poll before the sleep.
    sleeping,
  };

  struct sleep_conditions {
    bool is_transport_armed = false;
    /// False if MPI may send or receive with no event and no descriptor, for now.
    bool are_events_exact = true;
  };

  struct sleep_plan {
    /// `best_effort` or `unavailable`.
    wake_guarantee guarantee;
    /// When to poll again in any case, or time_point::max().
    time_point deadline;
  };

  /// This process must have joined `segment`. `local_rank_count` is 0 if it is unknown.
  wakeup_protocol(wakeup_actions& actions, const shared_segment& segment, int world_rank,
                  int local_rank_count);

  /// Declares that all of this process's MPI calls follow the protocol from now on.
  void publish_capabilities(bool has_exact_events) noexcept;

  // Evidence. Each of these ends a sleep, and flush() must follow.

  void start(const shared_operation& operation) noexcept {
    tracker_.add(operation);
    has_timed_out_ = false;
    operation.type == operation_type::probe || operation.type == operation_type::local
        ? cancel_sleep()
        : record_evidence();
  }
  /// `source` is the world rank of a received message, or any_member if none was received.
  void finish(const shared_operation& operation, bool has_succeeded = true,
              int source = shared_operation::any_member) noexcept {
    tracker_.remove(operation, has_succeeded, source);
    has_timed_out_ = false;
    record_evidence();
    activity_ = {};
  }
  void record_event() noexcept {
    record_evidence();
    activity_.has_event = true;
  }

  /// A nonblocking probe leaves no operation pending, but its caller may be waiting for any sender.
  void record_failed_probe() noexcept { has_failed_probe_ = true; }

  /// Sends the notifications that are due. Call it after evidence, and regularly while MPI polls.
  /// `has_polled` says whether MPI has polled since the last call.
  void flush(bool has_polled) noexcept;
  [[nodiscard]] bool needs_flush() const noexcept { return has_evidence_; }
  /// A cheap check, which can miss a peer that is just falling asleep.
  [[nodiscard]] bool sees_sleepers() const noexcept {
    return segment_.header->sleeper_count.load(std::memory_order_relaxed) != 0;
  }

  /// Call this while polls find nothing. It wakes sleeping dependencies when that is due.
  void wake_dependencies(time_point now, const wait_policy& policy) noexcept;

  /// Returns the signs of progress since the last call, or since the last completion.
  transfer_activity consume_activity() noexcept {
    activity_.byte_count = tracker_.consume_new_send_bytes();
    return std::exchange(activity_, {});
  }

  // Sleeping. Before each of these two calls, MPI must have polled without evidence for
  // get_required_polls() since get_generation() last changed.

  /// Takes the next step from `polling` to `armed`.
  void prepare_sleep(time_point now) noexcept;
  /// In the state `armed` or `sleeping`. Returns nothing if the process must poll again.
  std::optional<sleep_plan> commit_sleep(const sleep_conditions& conditions,
                                         const wait_policy& policy, time_point now) noexcept;

  /// Returns to `polling`, and interrupts the process's sleepers.
  void cancel_sleep() noexcept {
    if (state_ != state::polling) disarm();
  }
  /// The same for a sleeper that has woken, unless the generation has changed since its sleep
  /// began.
  void end_sleep(std::uint64_t generation, bool is_doorbell_readable, bool has_timed_out) noexcept;

  [[nodiscard]] state get_state() const noexcept { return state_; }
  /// Changes at each transition, except that to `sleeping`.
  [[nodiscard]] std::uint64_t get_generation() const noexcept { return generation_; }
  /// Changes at each flush of evidence, and at each notification.
  [[nodiscard]] std::uint64_t get_version() const noexcept { return version_; }
  [[nodiscard]] bool has_exact_events() const noexcept { return has_exact_events_; }
  /// Polls beyond the usual few. Without exact events, each announced message may need one.
  [[nodiscard]] unsigned get_required_polls() const noexcept { return required_polls_; }
  /// Whether a peer ended the last sleep, or tried to.
  [[nodiscard]] bool was_woken_by_peer() const noexcept { return was_woken_by_peer_; }
  /// Whether the duration of polls should be recorded as events.
  [[nodiscard]] bool needs_activity_hints() const noexcept {
    return !has_exact_events_ || tracker_.has_outgoing();
  }

  /// What a process with no pending operation must do for sends that MPI may still hold: `idle`,
  /// `background`, or `timed` while a first message waits for its connection.
  wake_guarantee get_background_guarantee(time_point now) noexcept;

  /// Publishes that this process polls on `cpu`, and says whether another rank needs that CPU.
  cpu_demand get_cpu_demand(int cpu) noexcept;

  [[nodiscard]] bool is_job_covered(bool is_transport_armed) noexcept {
    return tracker_.is_job_covered(is_transport_armed);
  }

  /// Adds the `rings` and `unannounced` since the last call to `totals`.
  void move_counters(counters& totals) noexcept {
    totals.rings += std::exchange(signal_count_, 0);
    totals.unannounced += std::exchange(unannounced_count_, 0);
  }

 private:
  /// The exchange of rule 2 with one peer.
  struct handshake {
    std::uint64_t request_version = 0;  // version_ at the last request.
    std::uint64_t armed_generation = 0;
    std::uint32_t request_epoch = 0;   // The peer's epoch, as observed before that request.
    std::uint32_t previous_epoch = 0;  // As observed for the previous sleep.
    std::uint32_t observed_epoch = 0;
    bool is_exact = false;  // Equal epochs prove that the exchange has ended.
    time_point first_time;
  };

  struct handshake_summary {
    bool has_busy_peer;
    bool has_inexact_peer;
    bool has_open_request;
  };

  /// Also ends a recall of buffers that is complete.
  duration choose_timeout(const handshake_summary& peers, const wait_policy& policy,
                          time_point now) noexcept;
  void record_evidence() noexcept {
    has_evidence_ = true;
    cancel_sleep();
  }
  void notify_sleepers(bool has_evidence) noexcept;
  void serve_peers(bool has_evidence, bool has_polled) noexcept;
  void wake(slot_id peer, bool is_notification) noexcept;
  void update_idle_time(time_point now) noexcept;
  [[nodiscard]] bool is_recalling_buffers(time_point now) const noexcept {
    return now - idle_start_ >= tuning::buffer_recall_delay;
  }
  void arm(time_point now) noexcept;
  void disarm() noexcept;
  void set_state(state next) noexcept;
  [[nodiscard]] slot& get_own_slot() const noexcept { return segment_.slots[self_]; }

  wakeup_actions& actions_;
  shared_segment segment_;
  slot_id self_;
  operation_tracker tracker_;
  std::vector<handshake> handshakes_;  // By slot.
  std::vector<slot_id> dependencies_;
  std::vector<slot_id> seen_requesters_;  // Their requests are older than MPI's latest poll.
  state state_ = state::polling;
  std::uint64_t generation_ = 1;
  std::uint32_t epoch_ = 0;
  std::uint32_t wait_bits_ = 0;
  /// Advances at own evidence and at a notification. Either makes all handshakes obsolete.
  std::uint64_t version_ = 1;
  std::uint64_t idle_version_ = 0;     // version_ at idle_start_.
  std::uint32_t announced_epoch_ = 0;  // epoch_ when the dependencies were last notified.
  std::uint64_t dependency_epoch_sum_ = 0;
  std::uint32_t announced_count_ = 0;
  std::size_t dependency_count_ = 0;  // At the last arming.
  unsigned required_polls_ = 0;
  unsigned remaining_wakes_ = 0;
  time_point idle_start_;
  time_point next_dependency_wake_;
  time_point next_progress_wake_;
  time_point last_first_send_;
  time_point last_remote_send_;
  transfer_activity activity_;
  std::uint64_t signal_count_ = 0;
  std::uint64_t unannounced_count_ = 0;
  bool has_exact_events_ = false;
  bool has_evidence_ = false;      // Since the last flush.
  bool is_retry_due_ = false;      // No peer ended the last sleep.
  bool has_timed_out_ = false;     // The fallback timeout did, and nothing has happened since.
  bool has_failed_probe_ = false;  // Since wake_dependencies() last ran.
  bool has_unreported_progress_ = false;  // Of a dependency, since the others were last woken.
  bool was_woken_by_peer_ = false;
  bool is_doorbell_readable_ = false;
};

}  // namespace doze::detail
