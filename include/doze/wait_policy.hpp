#pragma once

#include <chrono>
#include <string_view>

#include <doze/detail/config.hpp>

namespace doze {

/// What a thread does while its polls find no completion.
enum class wait_mode : unsigned char {
  adaptive,  ///< Spin if recent waits predict a short one, then sleep.
  spin,      ///< Poll continuously.
  yield,     ///< Poll, and yield the CPU between polls.
  sleep,     ///< Sleep at once.
};

/// How one io_context waits: a mode and its limits.
struct DOZE_API wait_policy {
  using duration = std::chrono::nanoseconds;

  /// As a limit: the timer that it controls is off.
  static constexpr duration never = duration::max();

  wait_mode mode = wait_mode::adaptive;
  /// How long `adaptive` spins for a message that it expects soon.
  duration spin_time = std::chrono::microseconds{100};
  /// The longest interval of timer polling, which finds work that no descriptor signals.
  duration test_interval = std::chrono::microseconds{1200};
  /// The fallback timeout, which ends a sleep even if a descriptor should have.
  duration longest_sleep = std::chrono::milliseconds{250};
  /// The age at which a pending operation is reported on standard error.
  duration stall_report = never;
  /// How long shutdown waits for transfers that cannot be cancelled.
  duration shutdown_time = std::chrono::seconds{5};

  static constexpr wait_policy adaptive() noexcept { return {}; }
  static constexpr wait_policy spin() noexcept { return {.mode = wait_mode::spin}; }
  static constexpr wait_policy yield() noexcept { return {.mode = wait_mode::yield}; }
  static constexpr wait_policy sleep() noexcept { return {.mode = wait_mode::sleep}; }

  /// The defaults, changed by the DOZE_* variables.
  /// Throws std::invalid_argument, which names an invalid variable and the forms that it accepts.
  static wait_policy from_environment();

  /// Throws std::invalid_argument, which names a limit that is out of range.
  void validate() const;

  friend bool operator==(const wait_policy&, const wait_policy&) = default;
};

DOZE_API std::string_view to_string(wait_mode mode) noexcept;

}  // namespace doze
