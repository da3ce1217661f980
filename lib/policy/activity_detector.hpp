#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "policy/tuning.hpp"

namespace doze::detail {

/// Infers from the duration of a fixed batch of polls whether MPI did any work in it. This is a
/// hint for work that no event count shows. It keeps a rank awake, and never permits a long sleep.
class activity_detector {
 public:
  enum class activity : unsigned char {
    idle,   ///< As fast as an empty batch.
    light,  ///< Slower: small messages, cold caches or an interrupt.
    bulk,   ///< Much slower, twice in a row: data is being copied.
  };

  /// Polls are slower while the transport records their descriptors, so `is_recording` selects a
  /// separate estimate of an empty batch.
  activity classify(duration batch_time, bool is_recording = false) noexcept {
    duration& estimate = idle_batch_time_[is_recording ? 1 : 0];
    const duration idle_time = estimate;
    estimate = std::min(batch_time, idle_time + idle_time / tuning::idle_batch_drift_divisor + 1ns);
    const bool is_slow = batch_time > 2 * idle_time + tuning::bulk_activity_margin;
    if (std::exchange(was_slow_, is_slow) && is_slow) return activity::bulk;
    return batch_time > idle_time + idle_time / 2 + tuning::light_activity_margin ? activity::light
                                                                                  : activity::idle;
  }

 private:
  std::array<duration, 2> idle_batch_time_{1ms, 1ms};
  bool was_slow_ = false;
};

}  // namespace doze::detail
