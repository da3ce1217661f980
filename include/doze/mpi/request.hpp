// Waiting for a request that the application has started itself.
#pragma once

#include <mpi.h>

#include <memory>
#include <tuple>
#include <utility>

#include <doze/detail/handler_op.hpp>
#include <doze/mpi/detail/entry_points.hpp>

namespace doze::detail {
class initiate_wait;
}  // namespace doze::detail

namespace doze::mpi {

/// The argument of async_wait: an active MPI request, and what the application knows about it.
/// Destroying this object does not affect the MPI request.
class request {
 public:
  /// Describes a request of any kind. doze never cancels it.
  explicit request(MPI_Request handle) noexcept : handle_(handle) {}

  /// Describes a receive from `source` on `comm`, which doze may cancel.
  static request receive(MPI_Request handle, MPI_Comm comm, int source = any_source) {
    return {handle, detail::op_kind::receive,
            detail::require_communicator("request::receive", comm), source};
  }

  /// Describes a send to `destination` on `comm`.
  static request send(MPI_Request handle, MPI_Comm comm, int destination) {
    return {handle, detail::op_kind::send, detail::require_communicator("request::send", comm),
            destination};
  }

  request(request&& other) noexcept { *this = std::move(other); }
  request& operator=(request&& other) noexcept {
    handle_ = std::exchange(other.handle_, MPI_REQUEST_NULL);
    comm_ = std::move(other.comm_);
    peer_ = other.peer_;
    kind_ = std::exchange(other.kind_, detail::op_kind::other);
    return *this;
  }

  [[nodiscard]] MPI_Request native_handle() const noexcept { return handle_; }

 private:
  friend class detail::initiate_wait;

  request(MPI_Request handle, detail::op_kind kind, MPI_Comm comm, int peer)
      : handle_(handle), comm_(detail::get_comm_info(comm)), peer_(peer), kind_(kind) {}

  MPI_Request handle_ = MPI_REQUEST_NULL;
  std::shared_ptr<const detail::comm_info> comm_;
  int peer_ = detail::request_op::unknown;
  detail::op_kind kind_ = detail::op_kind::other;
};

}  // namespace doze::mpi

namespace doze::detail {

class wait_op : public named_op {
 public:
  [[nodiscard]] const char* get_function_name() const noexcept final { return "async_wait"; }

  [[nodiscard]] auto take_results() const noexcept { return std::tuple{get_error(), status}; }

 protected:
  ~wait_op() = default;
};

class initiate_wait {
 public:
  using executor_type = asio::any_io_executor;

  explicit initiate_wait(const executor_type& executor)
      : io_(executor), source_(&get_mpi_source(io_.service->get_scheduler())) {}

  [[nodiscard]] const executor_type& get_executor() const noexcept { return io_.executor; }

  template <class Handler>
  void operator()(Handler&& handler, mpi::request request) const {
    request_op& op = make_operation<wait_op>(io_, std::forward<Handler>(handler));
    op.source = source_;
    op.comm = std::move(request.comm_);
    op.request = request.handle_;
    op.peer = request.peer_;
    op.kind = request.kind_;
    adopt_request(op);
  }

 private:
  io_executor io_;
  mpi_source* source_;
};

}  // namespace doze::detail

namespace doze::mpi {

/// Waits for `active_request` as MPI_Wait does: the request is freed, or becomes inactive if it is
/// persistent. A null or inactive request completes with an empty status.
///
/// Signature: `void(error_code, status)`.
/// Lifetimes: no other code may test, wait for or free the request until the handler runs.
/// Cancellation: every type cancels a request from request::receive. Other requests ignore it.
template <class Token = default_token>
auto async_wait(const asio::any_io_executor& executor, request active_request, Token&& token = {}) {
  return asio::async_initiate<Token, void(error_code, status)>(detail::initiate_wait{executor},
                                                               token, std::move(active_request));
}

}  // namespace doze::mpi
