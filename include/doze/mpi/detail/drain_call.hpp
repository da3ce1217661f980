#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include <doze/mpi/detail/request_op.hpp>

namespace doze::detail {

/// The start() function of async_drain. It runs at every poll.
class DOZE_API drain_call {
 public:
  static constexpr const char* name = "drain";

  explicit drain_call(std::chrono::nanoseconds timeout) noexcept : timeout_(timeout) {}

  int operator()(request_op& op, std::vector<pending_operation>& remaining);

 private:
  std::chrono::nanoseconds timeout_;
  std::optional<std::chrono::steady_clock::time_point> deadline_;    // Set by the first call.
  std::optional<std::chrono::steady_clock::time_point> idle_since_;  // Empty while work is pending.
};

}  // namespace doze::detail
