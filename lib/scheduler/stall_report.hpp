#pragma once

#include <string_view>
#include <vector>

#include <doze/statistics.hpp>
#include <doze/wait_policy.hpp>

#include "os/time.hpp"

namespace doze::detail {

/// Writes `heading` and a line for each operation to standard error.
DOZE_API void print_operations(std::string_view heading,
                               const std::vector<pending_operation>& operations);

/// Reports each operation once, when it has been pending for wait_policy::stall_report.
class DOZE_API stall_report {
 public:
  [[nodiscard]] time_point get_next_check(const wait_policy& policy) const noexcept {
    return policy.stall_report == wait_policy::never ? time_point::max()
                                                     : last_check_ + policy.stall_report / 2;
  }

  [[nodiscard]] bool is_due(const wait_policy& policy, time_point now) const noexcept {
    return now >= get_next_check(policy);
  }

  /// `operations` are sorted from the oldest to the newest.
  void print_stalled(std::vector<pending_operation> operations, const wait_policy& policy,
                     time_point now);

 private:
  time_point last_check_;
  time_point reported_through_;  // Operations that were initiated by then have been reported.
};

}  // namespace doze::detail
