#pragma once

#include <algorithm>

#include <doze/wait_policy.hpp>

#include "policy/tuning.hpp"

namespace doze::detail {

/// What an event source guarantees about the end of a sleep, from the strongest to the weakest.
enum class wake_guarantee : unsigned char {
  idle,         ///< It has no pending operation.
  background,   ///< The same, but its descriptors should be monitored for MPI's buffered sends.
  reliable,     ///< Its descriptor misses no event, so the sleep needs no timeout.
  best_effort,  ///< Descriptors should signal every event. The fallback timeout applies.
  unavailable,  ///< Some pending operation has no descriptor, which calls for timer polling.
  timed,        ///< Timer polling even if longest_sleep is `never`, as for a faulty descriptor.
  busy,         ///< It must be polled again before a sleep.
};

/// The interval of timer polling at `idle_time` after the last event, with no upper limit but
/// `test_interval`.
constexpr duration get_polling_interval(duration idle_time, duration test_interval) noexcept {
  return std::min(std::max(idle_time / tuning::idle_time_divisor, tuning::min_sleep),
                  test_interval);
}

/// The same, but it keeps growing slowly. For a wait that a notification is expected to end.
constexpr duration get_sparse_polling_interval(duration idle_time,
                                               duration test_interval) noexcept {
  return std::max(get_polling_interval(idle_time, test_interval),
                  idle_time / tuning::long_idle_divisor);
}

/// Computes the timeout of a sleep.
class sleep_backoff {
 public:
  /// Keeps a reference to `policy`.
  explicit sleep_backoff(const wait_policy& policy) noexcept : policy_(policy) {}

  /// Returns wait_policy::never if the sleep needs no timeout.
  [[nodiscard]] duration get_timeout(wake_guarantee guarantee, time_point now) const noexcept {
    if (guarantee <= wake_guarantee::reliable ||
        (policy_.longest_sleep == wait_policy::never && guarantee != wake_guarantee::timed)) {
      return wait_policy::never;
    }
    if (guarantee == wake_guarantee::best_effort) return policy_.longest_sleep;
    // The shortest intervals are skipped while completions are far apart.
    const duration interval =
        std::max(get_polling_interval(now - last_event_time_, policy_.test_interval),
                 average_gap_ / tuning::completion_gap_divisor);
    return std::min({interval, policy_.test_interval, policy_.longest_sleep});
  }

  void on_completion(time_point now) noexcept {
    const duration gap = std::min(now - last_event_time_, tuning::max_completion_gap);
    average_gap_ += (gap - average_gap_) / 4;
    last_event_time_ = now;
  }

  /// Restarts the backoff, because a transfer has advanced and its next step is due soon.
  void on_transfer_progress(time_point now) noexcept {
    last_event_time_ = now;
    average_gap_ = {};
  }

 private:
  const wait_policy& policy_;
  time_point last_event_time_;
  duration average_gap_{};  // Between completions, exponentially weighted.
};

}  // namespace doze::detail
