// Makes MPI return its errors from doze's calls, and only from those.
#pragma once

#include <mpi.h>

#include <utility>

#include "mpi/progress/vendor.hpp"
#include "transport/progress_events.hpp"

namespace doze::detail {

/// Replaces the error handler of `comm` with one that returns if inside_doze is set, and otherwise
/// does what the previous one did. Needs the engine's lock.
void intercept_errors(MPI_Comm comm);

/// The last error that the handler received while inside_doze was set.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local int handled_error = MPI_SUCCESS;

/// Runs `call`, which calls MPI, and returns its code. After a handler has returned, MPICH 5 and
/// MVAPICH report success, so the code then comes from the handler.
template <class Call>
int invoke_mpi(Call call) {
  handled_error = MPI_SUCCESS;
  const int code = call();
  // Always reset, or an enclosing call would report the error as its own.
  const int handler_code = std::exchange(handled_error, MPI_SUCCESS);
  return code != MPI_SUCCESS ? code : handler_code;
}

/// Returns the error class of an MPI return code. doze's own negative codes are unchanged.
inline int get_error_class(int code) noexcept {
  int error_class = code;
  if (code > MPI_SUCCESS) MPI_Error_class(code, &error_class);
  return error_class;
}

/// Ends the job, once the process manager has read this process's standard error.
void abort_job(int code) noexcept;

}  // namespace doze::detail
