// The point-to-point operations of mpi::communicator.
//
// A buffer that is sent must satisfy mpi::send_buffer, and one that is received into must satisfy
// mpi::receive_buffer. A tag must be an mpi::tag.
//
// Thread safety: see mpi::communicator.
// Errors: an invalid argument gives invalid_rank, invalid_tag, invalid_count or invalid_datatype,
// and nothing is sent or posted.
#pragma once

#include <memory>

#include <doze/mpi/detail/call_op.hpp>
#include <doze/mpi/detail/matched_receive_op.hpp>
#include <doze/mpi/detail/probes.hpp>
#include <doze/mpi/detail/send_receive_call.hpp>
#include <doze/mpi/detail/transfer_op.hpp>

namespace doze::detail {

class point_to_point {
 public:
  /// Sends `buffer` in standard mode, and completes when the buffer can be reused.
  ///
  /// Signature: `void(error_code)`.
  /// Lifetimes: a borrowed buffer must remain valid and unmodified until the handler runs.
  /// Cancellation: MPI cannot cancel a send. With an owned buffer, terminal cancellation completes
  /// with error::abandoned and the transfer continues. Any other cancellation is ignored.
  template <class Buffer, class Token = default_token>
  auto async_send(Buffer&& buffer, int destination, tag_argument tag, Token&& token = {}) const {
    return asio::async_initiate<Token, void(error_code)>(
        make_send_initiation<send_traits>(std::forward<Buffer>(buffer), destination, tag), token);
  }

  /// As async_send, but completes only after `destination` has started to receive the message.
  template <class Buffer, class Token = default_token>
  auto async_send_synchronous(Buffer&& buffer, int destination, tag_argument tag,
                              Token&& token = {}) const {
    return asio::async_initiate<Token, void(error_code)>(
        make_send_initiation<synchronous_send_traits>(std::forward<Buffer>(buffer), destination,
                                                      tag),
        token);
  }

  /// Receives one message, which may be shorter than `buffer`.
  ///
  /// Signature: `void(error_code, status)`.
  /// Lifetimes: `buffer` must remain valid until the handler runs.
  /// Cancellation: every type gives operation_aborted if MPI cancels the receive. A message that
  /// has already matched is delivered.
  /// Errors: a message that is longer than `buffer` is consumed, and gives error::truncated.
  template <class Buffer, class Token = default_token>
  auto async_receive(Buffer&& buffer, int source, tag_argument tag, Token&& token = {}) const {
    return asio::async_initiate<Token, void(error_code, mpi::status)>(
        initiate_transfer<receive_traits>{operation_state_,
                                          make_receive_argument(std::forward<Buffer>(buffer)),
                                          source, tag.value},
        token);
  }

  /// Starts a send and a receive, and completes when both have completed.
  ///
  /// Signature: `void(error_code, status)`.
  /// Lifetimes: as for async_send and async_receive.
  /// Cancellation: terminal or partial cancellation cancels the receive, waits for the send, and
  /// gives operation_aborted. Total cancellation is ignored unless `destination` is proc_null.
  /// Errors: an error of the send takes precedence over the result of the receive.
  template <class Send, class Receive, class Token = default_token>
  auto async_send_receive(Send&& send, int destination, tag_argument send_tag, Receive&& receive,
                          int source, tag_argument receive_tag, Token&& token = {}) const {
    return async_call<mpi::status>(
        operation_state_, {__func__, "send-receive", op_kind::receive, source, receive_tag.value},
        send_receive_call{make_send_argument(std::forward<Send>(send)), destination, send_tag.value,
                          make_receive_argument(std::forward<Receive>(receive))},
        std::forward<Token>(token));
  }

  /// Waits until a matching message is available, and leaves it in MPI's queue.
  ///
  /// Signature: `void(error_code, status)`.
  /// Cancellation: every type gives operation_aborted.
  template <class Token = default_token>
  auto async_probe(int source, tag_argument tag, Token&& token = {}) const {
    return async_call<mpi::status>(
        operation_state_, {__func__, "probe", op_kind::probe, source, tag.value},
        [](named_op& op, mpi::status&) { return poll_probe(op, nullptr); },
        std::forward<Token>(token));
  }

  /// As async_probe, but removes the message from MPI's queue, so that no other receive matches it.
  ///
  /// Signature: `void(error_code, matched_message)`.
  /// Cancellation: every type gives operation_aborted, unless a message has matched.
  template <class Token = default_token>
  auto async_matched_probe(int source, tag_argument tag, Token&& token = {}) const {
    return async_call<mpi::matched_message>(
        operation_state_, {__func__, "matched probe", op_kind::probe, source, tag.value},
        &poll_matched_probe, std::forward<Token>(token));
  }

  /// Receives `message`, which may have been probed on any communicator.
  ///
  /// Signature: `void(error_code, status)`.
  /// Lifetimes: `buffer` must remain valid until the handler runs.
  /// Cancellation: ignored.
  /// Errors: MPI_ERR_ARG if `message` is empty, and error::truncated if `buffer` is too short.
  template <class Buffer, class Token = default_token>
  auto async_receive(Buffer&& buffer, mpi::matched_message message, Token&& token = {}) const {
    return asio::async_initiate<Token, void(error_code, mpi::status)>(
        initiate_matched_receive{operation_state_,
                                 make_receive_argument(std::forward<Buffer>(buffer)),
                                 std::move(message)},
        token);
  }

  /// Receives a message of unknown size, with a matched probe followed by a receive. A receive that
  /// is posted meanwhile can match a message first, and several of these operations that match the
  /// same messages can receive them in any order.
  ///
  /// Signature: `void(error_code, message<T>)`.
  /// Cancellation: every type gives operation_aborted, unless a message has matched.
  /// Errors: a message larger than `most_bytes` is discarded, and gives error::message_too_large
  /// with its source and tag.
  template <class T = std::byte, class Token = default_token>
  auto async_receive_message(int source, tag_argument tag, std::size_t most_bytes,
                             Token&& token = {}) const {
    return async_call<mpi::message<T>>(
        operation_state_, {__func__, "receive message", op_kind::probe, source, tag.value},
        message_receiver{mpi::datatype_of<T>(), sizeof(T), most_bytes}, std::forward<Token>(token));
  }

  /// For doze's other I/O objects.
  friend const communicator_state_ptr& get_communicator_state(const point_to_point& self) noexcept {
    return self.state_;
  }

 protected:
  explicit point_to_point(communicator_state_ptr state)
      : state_(std::move(state)), operation_state_(get_operation_state(state_)) {}
  // There are no move operations, so a handle is never empty.
  point_to_point(const point_to_point&) = default;
  point_to_point& operator=(const point_to_point&) = default;

  communicator_state_ptr state_;
  communicator_state_ptr operation_state_;  // Equivalent to state_, and usually cheaper to copy.

 private:
  static int poll_matched_probe(named_op& op, mpi::matched_message& result) {
    const int code = poll_probe(op, &result.handle_);
    if (op.next_step == step::done) {
      result.status_ = op.status;
      result.probed_comm_ = op.comm->shared_from_this();
    }
    return code;
  }

  template <class Traits, class Buffer>
  auto make_send_initiation(Buffer&& buffer, int destination, tag_argument tag) const {
    using argument = decltype(make_send_argument(std::forward<Buffer>(buffer)));
    constexpr bool is_pinned = !borrowed_buffer<Buffer> && !owning_buffer<Buffer>;
    return initiate_transfer<Traits, argument, is_pinned>{
        operation_state_, make_send_argument(std::forward<Buffer>(buffer)), destination, tag.value};
  }
};

}  // namespace doze::detail
