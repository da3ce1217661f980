#pragma once

#include <mpi.h>

#include <type_traits>

#include <doze/error.hpp>

namespace doze::mpi {

/// The values of the error category "doze.mpi". Positive values are MPI error classes. Any class
/// can occur, and the common ones are named here. Negative values are specific to doze.
///
/// The message() of an error code from an operation names the function and the invalid argument.
/// Such a code still compares equal to its enumerator.
enum class error : int {  // NOLINT(performance-enum-size): an error_code holds an int.
  invalid_buffer = MPI_ERR_BUFFER,
  invalid_count = MPI_ERR_COUNT,
  invalid_datatype = MPI_ERR_TYPE,
  invalid_tag = MPI_ERR_TAG,
  invalid_communicator = MPI_ERR_COMM,
  invalid_rank = MPI_ERR_RANK,
  invalid_root = MPI_ERR_ROOT,
  no_topology = MPI_ERR_TOPOLOGY,
  out_of_window = MPI_ERR_RMA_RANGE,
  truncated = MPI_ERR_TRUNCATE,

  /// The caller stopped waiting, and the transfer continues. Do not send the message again.
  abandoned = -1,
  /// MPI has not been initialized, or has been finalized.
  not_running = -2,
  /// The thread level that MPI granted does not let this thread call it.
  wrong_thread = -3,
  /// The sizes of a collective's buffers, counts and displacements are inconsistent.
  size_mismatch = -4,
  /// A message exceeded the caller's size limit, and has been discarded.
  message_too_large = -5,
  /// This MPI library lacks the call, or did not grant the thread level that it needs.
  unsupported = -6,
  /// The persistent request is already active.
  already_started = -7,
  /// The group has no active request and no queued result.
  nothing_started = -8,
  /// The window or file has been closed, or was never opened.
  closed = -9,
  /// Every worker of the dispatcher has `jobs_per_worker` outstanding jobs.
  overloaded = -10,
  /// The dispatcher accepts no more jobs.
  stopping = -11,
  /// The worker's function threw an exception. The reply is the exception's message.
  job_failed = -12,
  /// Two blocks of a receive layout overlap.
  overlapping_blocks = -13,
  /// The color of a split is negative, and is not MPI_UNDEFINED.
  invalid_color = -14,
};

DOZE_API const boost::system::error_category& error_category() noexcept;

inline error_code make_error_code(error value) noexcept {
  return {static_cast<int>(value), error_category()};
}

}  // namespace doze::mpi

template <>
struct boost::system::is_error_code_enum<doze::mpi::error> : std::true_type {};
