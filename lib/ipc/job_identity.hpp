// What the process manager's environment variables say about the job.
#pragma once

#include <string>

#include <doze/detail/config.hpp>

namespace doze::detail {

/// Returns a text that is equal in all of the job's processes on this host, and in no others.
std::string get_job_identity();

/// Returns the number of the job's ranks on this host, or 0 if it is unknown.
DOZE_API int get_local_rank_count();

/// Returns the local ranks for each CPU, rounded down.
DOZE_API int get_ranks_per_cpu();

}  // namespace doze::detail
