#include "scheduler/sleep_log.hpp"

#include <format>

#include "os/log.hpp"
#include "scheduler/wake_causes.hpp"

namespace doze::detail {
namespace {

std::string format_milliseconds(duration time) {
  return std::format("{:.3f} ms", std::chrono::duration<double, std::milli>{time}.count());
}

const char* get_sleep_description(wake_guarantee guarantee) {
  if (guarantee <= wake_guarantee::background) return "background progress";
  return guarantee <= wake_guarantee::best_effort ? "until notified" : "timer polling";
}

}  // namespace

void sleep_log::print_start(wake_guarantee guarantee, time_point deadline, time_point now) noexcept
    try {
  print_line(
      std::format("debug: sleep ({}), timeout {}", get_sleep_description(guarantee),
                  deadline == time_point::max() ? "never" : format_milliseconds(deadline - now)));
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the line is dropped.
}

void sleep_log::print_end(const wake_counters& causes, duration sleep_time) noexcept try {
  std::string names;
  for (const auto& [name, member] : wake_causes) {
    if (causes.*member != 0) names += (names.empty() ? "" : ", ") + std::string{name};
  }
  print_line(std::format("debug: woken after {} by {}", format_milliseconds(sleep_time),
                         names.empty() ? "a signal" : names));
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the line is dropped.
}

}  // namespace doze::detail
