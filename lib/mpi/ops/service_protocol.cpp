#include <doze/mpi/detail/service_protocol.hpp>

#include <stdexcept>

#include "mpi/ops/error_messages.hpp"

namespace doze::detail {
namespace {

/// Each slot needs a tag, and the MPI standard guarantees tags only up to this value.
constexpr std::size_t max_jobs_per_worker = 32767;

constexpr const char* dispatcher_call_name = "dispatcher::async_call";

}  // namespace

void validate_dispatcher(int communicator_size, const mpi::service_limits& limits) {
  if (communicator_size < 2) {
    throw std::invalid_argument(
        std::format("dispatcher: comm has size {}, and needs at least 2 ranks", communicator_size));
  }
  if (limits.jobs_per_worker < 1 || limits.jobs_per_worker > max_jobs_per_worker) {
    throw std::invalid_argument(
        std::format("dispatcher: jobs_per_worker {} is outside the range 1 to {}",
                    limits.jobs_per_worker, max_jobs_per_worker));
  }
}

void validate_dispatcher_rank(const char* function_name, int dispatcher_rank,
                              int communicator_size) {
  if (dispatcher_rank >= 0 && dispatcher_rank < communicator_size) return;
  throw system_error{format_error(mpi::error::invalid_rank, function_name,
                                  "dispatcher_rank {} is outside the communicator (size {})",
                                  dispatcher_rank, communicator_size)};
}

error_code make_stopping_error() noexcept {
  return prefix_error(mpi::error::stopping, dispatcher_call_name);
}

error_code make_overloaded_error(const mpi::service_limits& limits) noexcept {
  return format_error(mpi::error::overloaded, dispatcher_call_name,
                      "with jobs_per_worker {}, all workers are busy", limits.jobs_per_worker);
}

error_code make_job_size_error(std::size_t job_bytes, const mpi::service_limits& limits) noexcept {
  return format_error(mpi::error::message_too_large, dispatcher_call_name,
                      "job ({} bytes) exceeds most_bytes ({})", job_bytes, limits.most_bytes);
}

error_code make_reply_size_error(int worker_rank, const mpi::service_limits& limits) noexcept {
  return format_error(mpi::error::message_too_large, dispatcher_call_name,
                      "the reply of worker {} exceeds most_bytes ({})", worker_rank,
                      limits.most_bytes);
}

error_code make_job_error(int worker_rank, job_status status) noexcept {
  switch (status) {
    case job_status::succeeded: break;
    case job_status::threw_exception:
      return format_error(mpi::error::job_failed, dispatcher_call_name,
                          "job threw an exception on worker {}", worker_rank);
    case job_status::too_large:
      return format_error(mpi::error::message_too_large, dispatcher_call_name,
                          "job exceeds the most_bytes of worker {}", worker_rank);
  }
  return {};
}

}  // namespace doze::detail
