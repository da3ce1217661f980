#pragma once

#include "os/poller.hpp"
#include "policy/settings.hpp"
#include "policy/sleep_backoff.hpp"

namespace doze::detail {

/// Prints the start and the end of each sleep if DOZE_LOG is `debug`.
class DOZE_API sleep_log {
 public:
  /// `deadline` is time_point::max() if the sleep has no timeout.
  void log_start(wake_guarantee guarantee, time_point deadline, time_point now) const noexcept {
    if (is_enabled_) print_start(guarantee, deadline, now);
  }

  void log_end(const wake_counters& causes, duration sleep_time) const noexcept {
    if (is_enabled_) print_end(causes, sleep_time);
  }

 private:
  static void print_start(wake_guarantee guarantee, time_point deadline, time_point now) noexcept;
  static void print_end(const wake_counters& causes, duration sleep_time) noexcept;

  bool is_enabled_ = read_debug_log_flag();
};

}  // namespace doze::detail
