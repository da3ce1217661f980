#pragma once

#include <algorithm>
#include <cstddef>

#include <doze/wait_policy.hpp>

#include "policy/tuning.hpp"
#include "policy/wait_predictor.hpp"

namespace doze::detail {

/// Whether a process that this one may be waiting for needs this CPU. In increasing priority.
enum class cpu_demand : unsigned char {
  none,     ///< All such processes are known, and each sleeps or runs on another CPU.
  unknown,  ///< Only a yield can tell.
  peer,     ///< A rank of the job is runnable here.
};

/// Signs that a pending operation is advancing, although it has not completed.
struct transfer_activity {
  bool has_event = false;      ///< MPI handled an event.
  bool is_notified = false;    ///< A peer or another thread is active on a shared operation.
  std::size_t byte_count = 0;  ///< Of the pending sends, if one of them is new.
};

/// Decides whether a thread whose polls found nothing polls again, yields or sleeps.
class spin_policy {
 public:
  enum class step : unsigned char { poll, yield, sleep };

  /// Keeps a reference to `policy`.
  explicit spin_policy(const wait_policy& policy, int ranks_per_cpu = 1) noexcept
      : policy_(&policy), ranks_per_cpu_(std::max(ranks_per_cpu, 4)) {}

  /// `get_demand()` returns a cpu_demand. It is called only when a yield is due.
  template <class GetDemand>
  step choose_step(time_point now, GetDemand get_demand) noexcept {
    if (!is_waiting_) begin_wait(now);
    switch (policy_->mode) {
      case wait_mode::spin: return step::poll;
      case wait_mode::yield: return step::yield;
      case wait_mode::sleep: return step::sleep;
      case wait_mode::adaptive: break;
    }
    if (now >= spin_end_ + yielded_time_ && now >= awake_until_) return step::sleep;
    if (!is_cpu_contended() && now < next_yield_time_) return step::poll;
    const cpu_demand demand = get_demand();
    if (demand != cpu_demand::none && now >= yield_suspension_end_) return step::yield;
    if (demand == cpu_demand::peer) return step::sleep;
    on_yield(now, now, false);
    return step::poll;
  }

  /// Records a yield. `has_switched` says whether another thread ran.
  void on_yield(time_point start, time_point end, bool has_switched) noexcept {
    if (has_switched) {
      contention_count_ = tuning::uncontended_yield_count;
      yield_interval_ = tuning::min_yield_interval;
      // Time in which another thread ran does not count as spinning.
      yielded_time_ = std::min(yielded_time_ + (end - start - tuning::max_idle_yield_time),
                               tuning::yield_credit_per_rank * ranks_per_cpu_ * policy_->spin_time);
      if (end - start > tuning::lost_time_slice * ranks_per_cpu_ / 4) {
        yield_suspension_end_ = end + std::min((end - start) * tuning::yield_suspension_factor,
                                               tuning::max_yield_suspension);
      }
    } else if (contention_count_ > 0) {
      --contention_count_;
    } else {
      yield_interval_ = std::min(2 * yield_interval_, tuning::max_yield_interval);
    }
    next_yield_time_ = end + yield_interval_;
  }

  /// Ends the wait, and learns from its length.
  void on_completion(time_point now) noexcept {
    awake_until_ = {};
    notified_spin_factor_ = 0;
    if (!is_waiting_) return;
    is_waiting_ = false;
    using enum wait_predictor::outcome;
    const duration wait_time = now - wait_start_;
    if (wait_time - yielded_time_ <= policy_->spin_time) return predictor_.record(short_wait);
    predictor_.record(wait_time <= tuning::near_miss_factor * policy_->spin_time ? near_miss
                                                                                 : long_wait);
  }

  /// Ends a wait that has no pending operation any more, without learning from it.
  void abandon_wait() noexcept { is_waiting_ = false; }

  /// Extends the spin until the transfer's next step is overdue. Returns whether there was any
  /// sign.
  bool on_activity(const transfer_activity& activity, time_point now) noexcept {
    const duration spin_time = policy_->spin_time;
    const duration transfer_time{activity.byte_count / tuning::min_transfer_rate};
    const bool is_large = transfer_time > tuning::min_transfer_time;
    duration extension = activity.has_event ? spin_time / 2 : duration::zero();
    if (is_large)
      extension = std::min(spin_time + transfer_time, tuning::max_spin_factor * spin_time);
    if (activity.is_notified) {
      // Each notification costs its sender a system call, so frequent ones double the extension.
      const bool is_frequent = now < awake_until_ + notified_spin_factor_ * spin_time;
      notified_spin_factor_ =
          std::clamp(is_frequent ? 2 * notified_spin_factor_ : 0, 1, tuning::max_spin_factor);
      extension = std::max(extension, notified_spin_factor_ * spin_time);
    }
    const bool has_sign = activity.has_event || activity.is_notified || is_large;
    if (has_sign) awake_until_ = std::max(awake_until_, now + extension);
    return has_sign;
  }

  /// Whether the next wait should start with several polls and no reading of the clock.
  [[nodiscard]] bool is_eager() const noexcept {
    return policy_->mode == wait_mode::spin ||
           (policy_->mode == wait_mode::adaptive && !is_cpu_contended() &&
            predictor_.predicts_short_wait());
  }

  [[nodiscard]] bool is_cpu_contended() const noexcept { return contention_count_ > 0; }

  [[nodiscard]] duration get_wait_time(time_point now) const noexcept {
    return is_waiting_ ? now - wait_start_ : duration::zero();
  }

 private:
  void begin_wait(time_point now) noexcept {
    is_waiting_ = true;
    wait_start_ = now;
    next_yield_time_ = std::max(next_yield_time_, now + tuning::min_yield_interval);
    yielded_time_ = {};
    spin_end_ = predictor_.predicts_short_wait() ? now + policy_->spin_time : now;
  }

  const wait_policy* policy_;
  int ranks_per_cpu_;
  wait_predictor predictor_;
  time_point wait_start_;
  time_point spin_end_;
  time_point awake_until_;
  time_point next_yield_time_;
  time_point yield_suspension_end_;
  duration yield_interval_ = tuning::min_yield_interval;
  duration yielded_time_{};
  int notified_spin_factor_ = 0;
  unsigned contention_count_ = 0;
  bool is_waiting_ = false;
};

}  // namespace doze::detail
