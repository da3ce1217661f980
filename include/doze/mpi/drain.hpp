#pragma once

#include <chrono>
#include <vector>

#include <doze/mpi/detail/call_op.hpp>
#include <doze/mpi/detail/drain_call.hpp>

namespace doze::mpi {

/// Waits until the io_context of `executor` has no pending MPI operation other than progress guards
/// and drains, or until `timeout` expires. It cancels no operation.
///
/// Signature: `void(error_code, std::vector<pending_operation>)`, with the remaining operations.
/// Cancellation: every type gives operation_aborted.
/// Errors: the expiry of `timeout` is not an error.
template <class Token = default_token>
auto async_drain(const asio::any_io_executor& executor, std::chrono::nanoseconds timeout,
                 Token&& token = {}) {
  return detail::async_call<std::vector<pending_operation>>(
      std::make_shared<const detail::communicator_state>(executor, MPI_COMM_SELF),
      {__func__, detail::drain_call::name, detail::op_kind::other}, detail::drain_call{timeout},
      std::forward<Token>(token));
}

}  // namespace doze::mpi
