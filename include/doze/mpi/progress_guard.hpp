#pragma once

#include <memory>

#include <doze/mpi/detail/call_op.hpp>
#include <doze/mpi/detail/progress_request.hpp>

namespace doze::mpi {

/// Makes the io_context of an executor drive MPI's progress while no request is pending, so that
/// the passive-target accesses of other ranks are served. Like a work guard, it keeps run() from
/// returning.
///
/// The process sleeps until it is notified if every rank on its host uses doze and a transport
/// descriptor signals the traffic of the other ranks. Otherwise it uses timer polling.
class progress_guard {
 public:
  /// Throws system_error if this thread may not call MPI.
  explicit progress_guard(const asio::any_io_executor& executor)
      : request_(std::make_shared<detail::progress_request>()) {
    detail::async_call<>(
        std::make_shared<const detail::communicator_state>(executor, MPI_COMM_SELF),
        {"progress_guard", "progress guard", detail::op_kind::progress_guard},
        [request = request_](detail::named_op& op) { return request->advance(op); },
        detail::ignore_result{});
  }

  progress_guard(const progress_guard&) = delete;
  progress_guard& operator=(const progress_guard&) = delete;
  ~progress_guard() { reset(); }

  /// Ends the guard before its destruction.
  void reset() noexcept { request_->cancel(); }

 private:
  std::shared_ptr<detail::progress_request> request_;
};

}  // namespace doze::mpi
