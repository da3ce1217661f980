// The messages between a dispatcher and its workers, and the errors of both.
//
// The tag of a job is one more than the index of its slot at the worker. The reply has the same
// tag, and its last byte is a job_status.
#pragma once

#include <cstddef>

#include <doze/mpi/error.hpp>
#include <doze/mpi/tag.hpp>

namespace doze::mpi {

struct service_limits {
  /// The number of jobs that a worker may have without having replied, from 1 to 32767.
  std::size_t jobs_per_worker = 32;
  /// The maximum size in bytes of a job, and of a reply.
  std::size_t most_bytes = 1U << 20U;
};

}  // namespace doze::mpi

namespace doze::detail {

/// From the dispatcher, a message with this tag stops the worker. From a worker, an empty message
/// acknowledges that, and any other asks the dispatcher to stop.
inline constexpr mpi::tag stop_tag{0};

enum class job_status : char { succeeded, threw_exception, too_large };

/// Throws std::invalid_argument if there is no worker, or a limit is out of range.
DOZE_API void validate_dispatcher(int communicator_size, const mpi::service_limits& limits);

/// Throws system_error unless `dispatcher_rank` is a rank of the communicator.
DOZE_API void validate_dispatcher_rank(const char* function_name, int dispatcher_rank,
                                       int communicator_size);

// The errors of dispatcher::async_call.

DOZE_API error_code make_stopping_error() noexcept;
DOZE_API error_code make_overloaded_error(const mpi::service_limits& limits) noexcept;
DOZE_API error_code make_job_size_error(std::size_t job_bytes,
                                        const mpi::service_limits& limits) noexcept;
DOZE_API error_code make_reply_size_error(int worker_rank,
                                          const mpi::service_limits& limits) noexcept;
/// Returns no error for job_status::succeeded.
DOZE_API error_code make_job_error(int worker_rank, job_status status) noexcept;

}  // namespace doze::detail
