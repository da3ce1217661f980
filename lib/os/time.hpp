#pragma once

#include <chrono>

namespace doze::detail {

using namespace std::chrono_literals;
using duration = std::chrono::nanoseconds;
using time_point = std::chrono::steady_clock::time_point;

/// Returns `start + timeout`, or time_point::max() if that would overflow.
constexpr time_point add_saturated(time_point start, duration timeout) noexcept {
  return timeout >= time_point::max() - start ? time_point::max() : start + timeout;
}

}  // namespace doze::detail
