#pragma once

#include <sched.h>
#include <sys/resource.h>

#include <utility>

#include "os/clock.hpp"
#include "os/tuning.hpp"

namespace doze::detail {

inline bool is_bound_to_one_cpu() noexcept {
  cpu_set_t cpus{};
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) == 1;
}

/// Whether this thread has slept, yielded or been preempted since the last call.
inline bool consume_context_switches() noexcept {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local long last_count = 0;
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  const long count = usage.ru_nvcsw + usage.ru_nivcsw;
  return std::exchange(last_count, count) != count;
}

struct yield_result {
  time_point end;
  bool has_switched;  ///< Another thread ran.
};

/// Calls sched_yield(). `start` is the current time.
inline yield_result yield_cpu(time_point start) noexcept {
  sched_yield();
  const time_point end = get_time();
  if (end - start <= tuning::max_idle_yield_time) return {end, false};
  if (end - start > tuning::max_system_call_time) return {end, true};
  // Where system calls are slow, only the kernel's count of context switches is conclusive.
  [[gnu::tls_model("initial-exec")]] static constinit thread_local struct {
    long switch_count = 0;
    int assumed_switches = 0;
  } history;
  if (history.assumed_switches == 0) {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    if (std::exchange(history.switch_count, usage.ru_nivcsw) == usage.ru_nivcsw) {
      return {end, false};
    }
    history.assumed_switches = tuning::yields_per_usage_query;
  }
  --history.assumed_switches;
  return {end, true};
}

}  // namespace doze::detail
