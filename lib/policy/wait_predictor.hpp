#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "policy/tuning.hpp"

namespace doze::detail {

/// Predicts whether the next wait will end within the spin time.
///
/// As in a two-level branch predictor, the last four outcomes select a saturating counter. So it
/// also learns a pattern, such as a fast reply after each request and a long gap before the next.
class wait_predictor {
 public:
  enum class outcome : unsigned char {
    short_wait,  ///< It ended within the spin time.
    near_miss,   ///< It ended soon after, perhaps only because both sides slept.
    long_wait,
  };

  constexpr wait_predictor() noexcept { counters_.fill(1); }

  [[nodiscard]] bool predicts_short_wait() const noexcept {
    return is_in_trial_ || counters_[history_] > 0;
  }

  void record(outcome result) noexcept {
    const bool is_short = result == outcome::short_wait;
    std::uint8_t& counter = counters_[history_];
    counter =
        static_cast<std::uint8_t>(is_short ? std::min(counter + 1, 3) : std::max(counter - 1, 0));
    history_ = ((history_ << 1U) | (is_short ? 1U : 0U)) % pattern_count;

    // Two ranks that wake each other both measure long waits, until one of them tries spinning.
    if (is_in_trial_) {
      is_in_trial_ = is_short && history_ != pattern_count - 1;
      trial_interval_ = is_short ? tuning::min_trial_interval
                                 : std::min(trial_interval_ * 2, tuning::max_trial_interval);
    } else if (result == outcome::near_miss && ++near_miss_count_ >= trial_interval_) {
      near_miss_count_ = 0;
      is_in_trial_ = true;
    }
  }

 private:
  static constexpr unsigned pattern_count = 16;

  std::array<std::uint8_t, pattern_count> counters_{};
  unsigned history_ = 0;
  unsigned near_miss_count_ = 0;
  unsigned trial_interval_ = tuning::min_trial_interval;
  bool is_in_trial_ = false;
};

}  // namespace doze::detail
