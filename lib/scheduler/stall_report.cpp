#include "scheduler/stall_report.hpp"

#include <algorithm>

#include "os/clock.hpp"
#include "os/log.hpp"
#include "policy/tuning.hpp"

namespace doze::detail {

void print_operations(std::string_view heading, const std::vector<pending_operation>& operations) {
  std::vector lines{std::string{heading}};
  const std::size_t count = std::min(operations.size(), tuning::max_reported_operations);
  for (std::size_t i = 0; i < count; ++i) lines.push_back("  " + to_string(operations[i]));
  if (operations.size() > count) {
    lines.push_back("  and " + std::to_string(operations.size() - count) + " more");
  }
  print_lines(lines);
}

void stall_report::print_stalled(std::vector<pending_operation> operations,
                                 const wait_policy& policy, time_point now) {
  last_check_ = now;
  const time_point coarse_time = get_coarse_time();  // The clock from which ages are computed.
  std::erase_if(operations, [&](const pending_operation& operation) {
    return operation.age < policy.stall_report || coarse_time - operation.age <= reported_through_;
  });
  if (operations.empty()) return;
  reported_through_ = coarse_time - operations.back().age;
  print_operations("stalled:", operations);
}

}  // namespace doze::detail
