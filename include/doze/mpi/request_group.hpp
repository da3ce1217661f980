#pragma once

#include <memory>

#include <doze/mpi/detail/request_group_state.hpp>
#include <doze/mpi/persistent.hpp>

namespace doze::mpi {

/// Persistent requests that are started together. The group queues the result of each request.
///
/// Lifetimes: buffers must outlive the active requests, even if nothing waits for them.
/// Cancellation: every type ends a wait with operation_aborted, and does not affect the requests
/// or their results.
/// Thread safety: use a group from one thread or strand at a time.
class request_group {
 public:
  /// Waits complete on the executor of `comm`.
  explicit request_group(const communicator& comm)
      : communicator_(get_communicator_state(comm)),
        operation_state_(detail::get_operation_state(communicator_)),
        state_(detail::make_request_group_state()) {}
  request_group(request_group&&) noexcept = default;
  request_group& operator=(request_group&&) noexcept = default;

  /// Adds `request`, and returns its index. Throws std::invalid_argument if it has been moved from.
  std::size_t add(persistent_request request) {
    return detail::add_member(*state_, std::move(request.state_));
  }

  /// Starts every request, in index order.
  void start() const { detail::start_members(*state_); }

  /// Starts one request. Throws std::out_of_range if `index` is not valid.
  void start(std::size_t index) const { detail::start_member(*state_, index); }

  /// Cancels the active receives. The result of each is operation_aborted, unless a message has
  /// already matched it.
  void cancel() const { detail::cancel_members(*state_); }

  /// Waits until no request is active, and clears the queue of results.
  ///
  /// Signature: `void(error_code)`, with the first error in the queue.
  template <class Token = default_token>
  auto async_wait_all(Token&& token = {}) const {
    return detail::async_call<>(
        operation_state_, {__func__, "wait for group", detail::op_kind::dependent},
        [group = state_](detail::named_op& op) { return detail::poll_all_members(*group, op); },
        std::forward<Token>(token));
  }

  /// Waits for a result, and completes with the oldest one, which remains in the queue.
  ///
  /// Signature: `void(error_code, finished_request)`.
  /// Errors: error::nothing_started if the queue is empty and no request is active.
  template <class Token = default_token>
  auto async_wait_any(Token&& token = {}) const {
    return async_wait_one(__func__, false, std::forward<Token>(token));
  }

  /// As async_wait_any, but removes the result from the queue.
  template <class Token = default_token>
  auto async_wait_next(Token&& token = {}) const {
    return async_wait_one(__func__, true, std::forward<Token>(token));
  }

 private:
  template <class Token>
  auto async_wait_one(const char* function_name, bool consume, Token&& token) const {
    return detail::async_call<finished_request>(
        operation_state_, {function_name, "wait for group", detail::op_kind::dependent},
        [group = state_, consume](detail::named_op& op, finished_request& result) {
          return detail::poll_any_member(*group, op, consume, result);
        },
        std::forward<Token>(token));
  }

  detail::communicator_state_ptr communicator_;
  detail::communicator_state_ptr operation_state_;
  std::shared_ptr<detail::request_group_state> state_;
};

}  // namespace doze::mpi
