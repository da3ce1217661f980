#pragma once

#include <time.h>  // NOLINT(*-deprecated-headers): clock_gettime is POSIX.

#include "os/time.hpp"

namespace doze::detail {

inline time_point get_time() noexcept { return std::chrono::steady_clock::now(); }

inline duration read_clock(clockid_t clock) noexcept {
  timespec value{};
  clock_gettime(clock, &value);
  return std::chrono::seconds{value.tv_sec} + duration{value.tv_nsec};
}

/// The clock of get_time() with the resolution of a kernel tick. It is several times cheaper.
inline time_point get_coarse_time() noexcept {
  return time_point{read_clock(CLOCK_MONOTONIC_COARSE)};
}

}  // namespace doze::detail
