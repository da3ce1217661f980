#include "policy/settings.hpp"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <initializer_list>
#include <stdexcept>
#include <string>

#include "os/time.hpp"

namespace doze {
namespace detail {
namespace {

constexpr std::array<std::string_view, 4> mode_names{"adaptive", "spin", "yield", "sleep"};

struct duration_setting {
  const char* variable;
  const char* member_name;
  duration wait_policy::* member;
  duration minimum;
  duration maximum;
  bool allows_never;
  const char* range;
};

constexpr std::array duration_settings{
    duration_setting{"DOZE_SPIN_TIME", "spin_time", &wait_policy::spin_time, 0s, 1h, false,
                     "0 to 1h"},
    duration_setting{"DOZE_TEST_INTERVAL", "test_interval", &wait_policy::test_interval, 1us, 1h,
                     false, "1us to 1h"},
    duration_setting{"DOZE_LONGEST_SLEEP", "longest_sleep", &wait_policy::longest_sleep, 1us, 24h,
                     true, "1us to 24h, or never"},
    duration_setting{"DOZE_STALL_REPORT", "stall_report", &wait_policy::stall_report, 1ms, 24h,
                     true, "1ms to 24h, or never"},
    duration_setting{"DOZE_SHUTDOWN_TIME", "shutdown_time", &wait_policy::shutdown_time, 0s, 24h,
                     false, "0 to 24h"},
};

bool is_in_range(const duration_setting& setting, duration value) {
  return value == wait_policy::never ? setting.allows_never
                                     : value >= setting.minimum && value <= setting.maximum;
}

std::string normalize(std::string_view text) {
  return boost::to_lower_copy(boost::trim_copy(std::string{text}), std::locale::classic());
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::contains(words, word);
}

[[noreturn]] void throw_invalid_value(std::string_view name, std::string_view text,
                                      std::string_view accepted_forms) {
  throw std::invalid_argument(std::string{name} + "=\"" + std::string{text} +
                              "\" is not valid: use " + std::string{accepted_forms});
}

std::string read_variable(const char* variable) {
  const char* text = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): doze sets none.
  return text != nullptr ? boost::trim_copy(std::string{text}) : std::string{};
}

/// Returns the nanoseconds in `unit`, or 0 if it is not a unit of time.
double get_unit_scale(std::string_view unit) {
  if (is_one_of(unit, {"ns", "nsec", "nanosecond", "nanoseconds"})) return 1;
  if (is_one_of(unit, {"us", "µs", "μs", "usec", "microsecond", "microseconds"})) return 1e3;
  if (is_one_of(unit, {"ms", "msec", "millisecond", "milliseconds"})) return 1e6;
  if (is_one_of(unit, {"s", "sec", "secs", "second", "seconds"})) return 1e9;
  if (is_one_of(unit, {"m", "min", "mins", "minute", "minutes"})) return 60e9;
  if (is_one_of(unit, {"h", "hour", "hours"})) return 3600e9;
  return 0;
}

wait_mode parse_mode(std::string_view name, std::string_view text) {
  const auto* found = std::ranges::find(mode_names, normalize(text));
  if (found == mode_names.end()) throw_invalid_value(name, text, "adaptive, spin, yield or sleep");
  return static_cast<wait_mode>(found - mode_names.begin());
}

duration parse_duration(std::string_view name, std::string_view text) {
  const std::string word = normalize(text);
  if (is_one_of(word, {"never", "off"})) return wait_policy::never;
  double number = 0;
  const auto [rest, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  const std::string unit = normalize(rest);
  const double scale = number == 0 && unit.empty() ? 1 : get_unit_scale(unit);
  if (error != std::errc{} || scale == 0 || !std::isfinite(number) || number < 0) {
    throw_invalid_value(name, text,
                        "a number and a unit (ns, us, ms, s, min or h), such as 50us or 1.5 s");
  }
  return duration{std::llround(std::min(number * scale, 1e18))};
}

}  // namespace

wait_policy read_all_settings() {
  for (const char* variable : {"DOZE_DOORBELL", "DOZE_TRANSPORT"}) read_flag(variable);
  read_debug_log_flag();
  return wait_policy::from_environment();
}

bool read_debug_log_flag() {
  const std::string text = read_variable("DOZE_LOG");
  const std::string level = normalize(text);
  if (!is_one_of(level, {"", "off", "debug"}))
    throw_invalid_value("DOZE_LOG", text, "debug or off");
  return level == "debug";
}

bool read_flag(const char* variable, bool default_value) {
  const std::string text = read_variable(variable);
  const std::string word = normalize(text);
  if (word.empty()) return default_value;
  if (is_one_of(word, {"on", "yes", "true", "1"})) return true;
  if (is_one_of(word, {"off", "no", "false", "0"})) return false;
  throw_invalid_value(variable, text, "on or off (or yes, no, true, false, 1, 0)");
}

}  // namespace detail

std::string_view to_string(wait_mode mode) noexcept {
  return detail::mode_names[static_cast<std::size_t>(mode)];
}

wait_policy wait_policy::from_environment() {
  wait_policy policy;
  if (const std::string text = detail::read_variable("DOZE_POLICY"); !text.empty()) {
    policy.mode = detail::parse_mode("DOZE_POLICY", text);
  }
  for (const detail::duration_setting& setting : detail::duration_settings) {
    const std::string text = detail::read_variable(setting.variable);
    if (text.empty()) continue;
    policy.*setting.member = detail::parse_duration(setting.variable, text);
    if (!is_in_range(setting, policy.*setting.member))
      detail::throw_invalid_value(setting.variable, text, setting.range);
  }
  return policy;
}

void wait_policy::validate() const {
  for (const detail::duration_setting& setting : detail::duration_settings) {
    if (is_in_range(setting, this->*setting.member)) continue;
    throw std::invalid_argument(
        std::string{"wait_policy::"} + setting.member_name + " is out of range (" +
        (this->*setting.member == never ? "never"
                                        : std::to_string((this->*setting.member).count()) + " ns") +
        "): use " + setting.range);
  }
}

}  // namespace doze
