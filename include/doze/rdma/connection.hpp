#pragma once

#include <cstdint>
#include <span>

#include <doze/rdma/detail/io_object.hpp>
#include <doze/rdma/endpoint.hpp>

namespace doze::detail::verbs {
class next_request_op;
}  // namespace doze::detail::verbs

namespace doze::rdma {

/// A reliable connection over rdma_cm, whose queues doze manages.
///
/// Ordering. Receives match messages in initiation order. All other transfers are posted in
/// initiation order, once the connection is established and the send queue has a free slot.
///
/// Cancellation. A transfer that has not been posted completes with operation_aborted. So does a
/// receive into owned memory, and the next receive gets its message; but total cancellation is
/// ignored once part of a message has been copied to the buffer. Verbs cannot cancel other posted
/// work. If its region borrows memory, the operation continues. Otherwise terminal cancellation
/// completes it immediately with errc::abandoned; it still takes effect, and doze keeps the region
/// alive until then. Terminal cancellation of a handshake operation closes the connection.
///
/// Failure. When the connection ends, the queue pair is destroyed and then each pending operation
/// fails exactly once. The destructor calls close().
///
/// Any thread may initiate and cancel operations.
class connection : public detail::verbs::io_object<detail::verbs::connection_state> {
  using work_kind = detail::verbs::work_kind;
  using control_kind = detail::verbs::control_kind;

 public:
  /// Throws std::invalid_argument, which names an option that is out of range.
  explicit connection(const executor_type& executor, const connection_options& options = {})
      : io_object(executor) {
    state_ = detail::verbs::create_connection(get_scheduler(), options);
  }

  /// Resolves the device and the route to `peer`, and creates the queues. Transfers can then be
  /// initiated, so that receives are posted before the peer can send.
  ///
  /// Completion: `void(error_code)`. Errors: errc::no_device, errc::unreachable.
  template <class Token = default_token>
  auto async_resolve(const endpoint& peer, Token&& token = {}) {
    return initiate_control<Token>(
        "async_resolve", token,
        {control_kind::resolve, {}, detail::verbs::to_socket_address(peer)});
  }

  /// Connects to a peer, resolving it first unless async_resolve() has.
  ///
  /// Completion: `void(error_code)`. `private_data` is borrowed until the handler runs.
  /// Errors: those of async_resolve(), errc::refused, errc::rejected, errc::private_data_too_long.
  template <class Token = default_token>
  auto async_connect(const endpoint& peer, std::span<const std::byte> private_data,
                     Token&& token = {}) {
    return initiate_control<Token>(
        "async_connect", token,
        {control_kind::connect, private_data, detail::verbs::to_socket_address(peer)});
  }

  template <class Token = default_token>
    requires(!std::is_convertible_v<Token, std::span<const std::byte>>)
  auto async_connect(const endpoint& peer, Token&& token = {}) {
    return async_connect(peer, {}, std::forward<Token>(token));
  }

  /// Accepts a connection that came from acceptor::async_next_request().
  ///
  /// Completion: `void(error_code)`. `private_data` is borrowed until the handler runs.
  template <class Token = default_token>
  auto async_accept(std::span<const std::byte> private_data, Token&& token = {}) {
    return initiate_control<Token>("async_accept", token, {control_kind::accept, private_data});
  }

  template <class Token = default_token>
    requires(!std::is_convertible_v<Token, std::span<const std::byte>>)
  auto async_accept(Token&& token = {}) {
    return async_accept({}, std::forward<Token>(token));
  }

  /// Rejects the request. close() does the same, without private data. Throws system_error.
  void reject(std::span<const std::byte> private_data = {}) {
    if (!state_) throw system_error{errc::wrong_state, "reject: the object was moved from"};
    detail::verbs::reject(*state_, private_data);
  }

  /// Sends one message. It is not lost if the peer has not yet initiated its receive.
  ///
  /// Completion: `void(error_code)`.
  template <class Token = default_token>
  auto async_send(buffer data, Token&& token = {}) {
    return initiate_transfer<Token>("async_send", token, {work_kind::send, std::move(data)});
  }

  /// Receives one message, or the notification of one write with immediate data.
  ///
  /// If the operation is cancellable and the region owns its memory, the message is copied from an
  /// internal buffer, so that cancellation loses no message.
  ///
  /// Completion: `void(error_code, message)`. Errors: errc::message_too_long; without flow control
  /// also IBV_WC_LOC_LEN_ERR, which ends the connection, and errc::locked_memory_limit.
  template <class Token = default_token>
  auto async_receive(buffer destination, Token&& token = {}) {
    return initiate<detail::verbs::receive_op, void(error_code, message), Token>(
        "async_receive", token,
        detail::verbs::work_request{work_kind::receive, std::move(destination)});
  }

  /// Writes `data` to the start of `destination`.
  ///
  /// Completion: `void(error_code)`. Errors: errc::out_of_range; for a bad key
  /// IBV_WC_REM_ACCESS_ERR or, on iWARP, errc::access_failed, and the connection ends.
  template <class Token = default_token>
  auto async_write(buffer data, const remote_buffer& destination, Token&& token = {}) {
    return initiate_transfer<Token>("async_write", token,
                                    {work_kind::write, std::move(data), destination});
  }

  /// Like async_write(), and then completes one of the peer's receives with `immediate`.
  ///
  /// Errors: also errc::unsupported, on iWARP.
  template <class Token = default_token>
  auto async_write_with_immediate(buffer data, const remote_buffer& destination,
                                  std::uint32_t immediate, Token&& token = {}) {
    return initiate_transfer<Token>(
        "async_write_with_immediate", token,
        {work_kind::write_with_immediate, std::move(data), destination, immediate});
  }

  /// Reads from the start of `source` until `destination` is full.
  ///
  /// Completion: `void(error_code)`. Errors: as async_write().
  template <class Token = default_token>
  auto async_read(buffer destination, const remote_buffer& source, Token&& token = {}) {
    return initiate_transfer<Token>("async_read", token,
                                    {work_kind::read, std::move(destination), source});
  }

  /// Replaces the 64-bit word at the start of `word` with `desired` if it equals `expected`.
  ///
  /// Completion: `void(error_code, std::uint64_t previous_value)`.
  /// Errors: as async_write(), errc::misaligned, errc::unsupported.
  template <class Token = default_token>
  auto async_compare_and_swap(const remote_buffer& word, std::uint64_t expected,
                              std::uint64_t desired, Token&& token = {}) {
    return initiate_atomic<Token>("async_compare_and_swap", token,
                                  {work_kind::compare_and_swap, {}, word, expected, desired});
  }

  /// Adds to the 64-bit word at the start of `word`. Otherwise like async_compare_and_swap().
  template <class Token = default_token>
  auto async_fetch_and_add(const remote_buffer& word, std::uint64_t addend, Token&& token = {}) {
    return initiate_atomic<Token>("async_fetch_and_add", token,
                                  {work_kind::fetch_and_add, {}, word, addend});
  }

  /// Waits until all earlier outgoing transfers have been delivered, and then disconnects.
  ///
  /// Completion: `void(error_code)`. It also succeeds if the peer disconnects first.
  template <class Token = default_token>
  auto async_disconnect(Token&& token = {}) {
    return initiate_transfer<Token>("async_disconnect", token, {work_kind::disconnect});
  }

  /// Waits until the connection has ended; failure() then returns the cause.
  ///
  /// Completion: `void(error_code)`. All cancellation types are supported.
  template <class Token = default_token>
  auto async_wait_disconnect(Token&& token = {}) {
    return initiate_control<Token>("async_wait_disconnect", token, {control_kind::wait_disconnect});
  }

  /// Ends the connection. Pending operations complete with operation_aborted.
  ///
  /// A send or write that was reported as successful is not lost. On iWARP, this function blocks
  /// until the peer's device confirms such data: normally for one round trip, and at most for
  /// connection_options::linger_timeout. async_disconnect() waits without blocking.
  void close() {
    if (state_) detail::verbs::close(*state_);
  }

  [[nodiscard]] bool is_connected() const { return get_info().is_established; }
  /// The reason why the connection ended, or no error.
  [[nodiscard]] error_code failure() const { return get_info().failure; }
  /// Whether both sides agreed on doze's flow control for iWARP.
  [[nodiscard]] bool flow_controlled() const { return get_info().is_flow_controlled; }

  /// The private data of the peer's request, acceptance or rejection, valid for the lifetime of
  /// this object. InfiniBand and RoCE pad it with zeros.
  [[nodiscard]] std::span<const std::byte> peer_data() const { return get_info().peer_data; }

  /// Throws system_error until the connection is resolved.
  [[nodiscard]] device get_device() const {
    return detail::verbs::get_bound_device(native_handle());
  }

  [[nodiscard]] endpoint local_endpoint() const {
    const rdma_cm_id* id = native_handle();
    return id != nullptr ? detail::verbs::to_endpoint(id->route.addr.src_storage) : endpoint{};
  }
  [[nodiscard]] endpoint remote_endpoint() const {
    const rdma_cm_id* id = native_handle();
    return id != nullptr ? detail::verbs::to_endpoint(id->route.addr.dst_storage) : endpoint{};
  }

  /// Null before the handshake starts. Its `qp` is null once the connection has ended, and on
  /// InfiniBand and RoCE also while a connection request awaits its response.
  [[nodiscard]] rdma_cm_id* native_handle() const { return get_info().id; }

 private:
  friend class detail::verbs::next_request_op;

  [[nodiscard]] detail::verbs::connection_info get_info() const {
    return state_ ? get_connection_info(*state_) : detail::verbs::connection_info{};
  }

  template <class Token>
  auto initiate_control(const char* function_name, std::remove_reference_t<Token>& token,
                        detail::verbs::control_request request) {
    return initiate<detail::verbs::control_op, void(error_code), Token>(function_name, token,
                                                                        request);
  }

  template <class Token>
  auto initiate_transfer(const char* function_name, std::remove_reference_t<Token>& token,
                         detail::verbs::work_request request) {
    return initiate<detail::verbs::work_op, void(error_code), Token>(function_name, token,
                                                                     std::move(request));
  }

  template <class Token>
  auto initiate_atomic(const char* function_name, std::remove_reference_t<Token>& token,
                       detail::verbs::work_request request) {
    return initiate<detail::verbs::atomic_op, void(error_code, std::uint64_t), Token>(
        function_name, token, std::move(request));
  }
};

}  // namespace doze::rdma
