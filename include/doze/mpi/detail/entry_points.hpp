// The compiled functions through which the public headers initiate operations and call MPI.
#pragma once

#include <functional>

#include <doze/mpi/detail/named_op.hpp>

namespace doze::detail {

/// Validates and starts a send or receive of `buffer`. Takes ownership of `op`.
DOZE_API void initiate_transfer_op(named_op& op, const buffer_view& buffer);

/// Starts an operation whose start() validates its own arguments. Takes ownership of `op`.
DOZE_API void initiate_op(request_op& op);

/// Tracks a request that the application has started. Takes ownership of `op`.
DOZE_API void adopt_request(request_op& op);

/// Runs `action` under the engine's lock. Throws system_error, with `function_name` in its
/// message, if `action` returns an MPI error code or this thread may not call MPI.
DOZE_API void invoke_locked(const char* function_name, const std::function<int()>& action);

/// As invoke_locked, for destructors. Does nothing if this thread may not call MPI.
DOZE_API void try_invoke_locked(const std::function<void()>& action) noexcept;

/// Returns `comm`. Throws system_error if it is MPI_COMM_NULL.
DOZE_API MPI_Comm require_communicator(const char* function_name, MPI_Comm comm);

// The following functions require the engine's lock.

/// Checks the count and datatype of `buffer`, and sets `bytes`. Returns an MPI error class.
DOZE_API int check_buffer(const buffer_view& buffer, std::size_t& bytes) noexcept;

/// As check_buffer. Sets `op.bytes`, and on failure the error message of `op`.
DOZE_API int validate_buffer(named_op& op, const buffer_view& buffer) noexcept;

}  // namespace doze::detail
