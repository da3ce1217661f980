#include <doze/statistics.hpp>

#include <format>

#include "scheduler/wake_causes.hpp"

namespace doze {
namespace {

constexpr std::array event_counters{std::pair{"completions", &counters::completions},
                                    std::pair{"tests", &counters::tests},
                                    std::pair{"yields", &counters::yields},
                                    std::pair{"sleeps", &counters::sleeps},
                                    std::pair{"rings", &counters::rings},
                                    std::pair{"unannounced", &counters::unannounced}};

}  // namespace

std::string to_prometheus(const counters& totals) {
  std::string text;
  const auto append_counter = [&](const char* name, const auto& value) {
    text += std::format("# TYPE doze_{0}_total counter\ndoze_{0}_total {1}\n", name, value);
  };
  for (const auto& [name, member] : event_counters) append_counter(name, totals.*member);
  append_counter("asleep_seconds",
                 std::format("{:f}", std::chrono::duration<double>{totals.asleep}.count()));
  text += "# TYPE doze_wakeups_total counter\n";
  for (const auto& [name, member] : detail::wake_causes) {
    text += std::format("doze_wakeups_total{{cause=\"{}\"}} {}\n", name, totals.wakeups.*member);
  }
  return text;
}

counters operator+(counters sum, const counters& addend) noexcept {
  for (const auto& [name, member] : event_counters) sum.*member += addend.*member;
  detail::add_wake_counters(sum.wakeups, addend.wakeups);
  sum.asleep += addend.asleep;
  return sum;
}

std::string to_string(const pending_operation& operation) {
  std::string line = std::format("{}:", operation.name);
  const auto append_field = [&](const char* name, int value) {
    if (value == pending_operation::any) line += std::format(" any {},", name);
    if (value >= 0) line += std::format(" {} {},", name, value);
  };
  append_field("peer", operation.peer);
  append_field("tag", operation.tag);
  if (operation.bytes != 0) line += std::format(" {} bytes,", operation.bytes);
  const std::chrono::duration<double> age = operation.age;
  return line + std::format(" pending for {:.3f} s", age.count());
}

}  // namespace doze
