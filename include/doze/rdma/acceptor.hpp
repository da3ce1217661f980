#pragma once

#include <tuple>

#include <doze/rdma/connection.hpp>

namespace doze::detail::verbs {

class next_request_op : public accept_op {
 public:
  explicit next_request_op(const asio::any_io_executor& executor) : connection_(executor) {
    target = connection_.state_.get();
  }

  std::tuple<error_code, rdma::connection> take_results() {
    return {error, std::move(connection_)};
  }

 protected:
  ~next_request_op() = default;

 private:
  rdma::connection connection_;
};

}  // namespace doze::detail::verbs

namespace doze::rdma {

/// Listens for connection requests. Any thread may initiate and cancel operations.
class acceptor : public detail::verbs::io_object<detail::verbs::acceptor_state> {
 public:
  /// Listens on `local`; port 0 selects a free port. Accepted connections use `options`, and at
  /// most `backlog` requests are queued. Throws system_error, or std::invalid_argument.
  acceptor(const executor_type& executor, const endpoint& local,
           const connection_options& options = {}, int backlog = 128)
      : io_object(executor) {
    state_ = detail::verbs::create_acceptor(
        get_scheduler(), detail::verbs::to_socket_address(local), options, backlog);
  }

  /// Waits for a connection request. The resulting connection has its device, its queues and the
  /// peer's private data. Initiate receives on it if necessary, and then accept or reject it.
  ///
  /// Completion: `void(error_code, connection)`.
  /// All cancellation types are supported, and no request is lost.
  template <class Token = default_token>
  auto async_next_request(Token&& token = {}) {
    return initiate<detail::verbs::next_request_op, void(error_code, connection), Token>(
        "async_next_request", token, get_executor());
  }

  /// Aborts all pending operations, and continues to listen.
  void cancel() {
    if (state_) cancel_all(*state_);
  }

  /// Aborts all pending operations, rejects the queued requests, and stops listening.
  void close() {
    if (state_) detail::verbs::close(*state_);
  }

  [[nodiscard]] endpoint local_endpoint() const {
    const rdma_cm_id* id = native_handle();
    return id != nullptr ? detail::verbs::to_endpoint(id->route.addr.src_storage) : endpoint{};
  }

  /// Throws system_error if the acceptor is closed or listens on the wildcard address.
  [[nodiscard]] device get_device() const {
    return detail::verbs::get_bound_device(native_handle());
  }

  /// Null after close().
  [[nodiscard]] rdma_cm_id* native_handle() const noexcept {
    return state_ ? get_native_handle(*state_) : nullptr;
  }
};

}  // namespace doze::rdma
