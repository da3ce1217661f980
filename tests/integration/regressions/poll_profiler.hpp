// A PMPI profiler that counts the work of doze's polls.
#pragma once

#include <cstdint>

namespace regressions {

/// The number of probes, plus the number of requests passed to MPI's test calls, so far.
std::int64_t get_poll_work_count();

}  // namespace regressions
