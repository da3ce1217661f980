// Transfers that are set up once and started many times.
#pragma once

#include <memory>
#include <optional>

#include <doze/mpi/communicator.hpp>
#include <doze/mpi/detail/persistent_state.hpp>

namespace doze::mpi {

/// A persistent or partitioned request.
///
/// Lifetimes: the buffer is borrowed until the request has been destroyed and is inactive.
/// Errors: the functions that create a request throw system_error for an invalid argument.
class persistent_request {
 public:
  /// Creates a standard-mode send of `buffer`, which must be an lvalue or a view.
  template <class Buffer>
  static persistent_request send(const communicator& comm, Buffer&& buffer, int destination,
                                 detail::tag_argument tag) {
    return {comm,
            {"persistent_request::send", "persistent send", op_kind::send, destination, tag.value},
            op_kind::send,
            borrow_send_buffer(std::forward<Buffer>(buffer))};
  }

  /// Creates a receive into `buffer`.
  template <class Buffer>
  static persistent_request receive(const communicator& comm, Buffer&& buffer, int source,
                                    detail::tag_argument tag) {
    return {
        comm,
        {"persistent_request::receive", "persistent receive", op_kind::receive, source, tag.value},
        op_kind::receive,
        detail::make_receive_argument(std::forward<Buffer>(buffer))};
  }

  /// Creates a send of `partition_count` equal partitions, each of which is released with ready().
  /// It matches only a partitioned_receive. Before MPI 4.0, both throw error::unsupported.
  template <class Buffer>
  static persistent_request partitioned_send(const communicator& comm, Buffer&& buffer,
                                             int partition_count, int destination,
                                             detail::tag_argument tag) {
    return {comm,
            {"persistent_request::partitioned_send", "partitioned send", op_kind::other,
             destination, tag.value},
            op_kind::send,
            borrow_send_buffer(std::forward<Buffer>(buffer)),
            partition_count};
  }

  /// Creates the receive that matches a partitioned_send.
  template <class Buffer>
  static persistent_request partitioned_receive(const communicator& comm, Buffer&& buffer,
                                                int partition_count, int source,
                                                detail::tag_argument tag) {
    return {comm,
            {"persistent_request::partitioned_receive", "partitioned receive", op_kind::other,
             source, tag.value},
            op_kind::receive,
            detail::make_receive_argument(std::forward<Buffer>(buffer)),
            partition_count};
  }

  persistent_request(persistent_request&&) noexcept = default;
  persistent_request& operator=(persistent_request&&) noexcept = default;

  /// Starts the request, and completes when the request does.
  ///
  /// Signature: `void(error_code, status)`.
  /// Cancellation: every type cancels a receive that is not partitioned, which can then be started
  /// again. Other requests ignore cancellation.
  /// Errors: error::already_started if the request is active.
  template <class Token = default_token>
  auto async_start(Token&& token = {}) const {
    detail::operation_info info = state_->info;
    info.function_name = __func__;
    return detail::async_call<status>(
        detail::make_unowned_ptr(*communicator_), info,
        [state = state_](detail::named_op& op, status&) { return state->advance(op); },
        std::forward<Token>(token));
  }

  /// Releases one partition of an active partitioned send. Throws system_error.
  void ready(int partition) const { state_->mark_ready(partition); }

  [[nodiscard]] MPI_Request native_handle() const noexcept { return state_->handle; }

 private:
  friend class request_group;
  using op_kind = detail::op_kind;

  persistent_request(const communicator& comm, const detail::operation_info& info,
                     op_kind direction, const detail::buffer_view& buffer,
                     std::optional<int> partition_count = {})
      : communicator_(get_communicator_state(comm).get()),
        state_(std::make_shared<detail::persistent_state>(
            *communicator_->source,
            std::shared_ptr<const detail::comm_info>{get_communicator_state(comm),
                                                     communicator_->comm.get()},
            info, direction, buffer, partition_count)) {}

  template <class Buffer>
  static detail::buffer_view borrow_send_buffer(Buffer&& buffer) {
    static_assert(!send_buffer<Buffer> || detail::borrowed_buffer<Buffer>,
                  "doze: a persistent request borrows its buffer; pass a variable that outlives "
                  "the request, or a std::span of one");
    return detail::make_send_argument(std::forward<Buffer>(buffer));
  }

  const detail::communicator_state* communicator_;  // state_ keeps it alive.
  std::shared_ptr<detail::persistent_state> state_;
};

}  // namespace doze::mpi
