#pragma once

#include <memory>
#include <utility>

#include <doze/detail/handler_op.hpp>
#include <doze/rdma/detail/interface.hpp>

namespace doze::detail::verbs {

/// The base of RDMA's I/O objects: an executor, the compiled state, and the initiation.
/// A moved-from object keeps its executor, and its operations fail with errc::wrong_state.
template <class State>
class io_object {
 public:
  using executor_type = asio::any_io_executor;

  [[nodiscard]] const executor_type& get_executor() const noexcept { return io_.executor; }

 protected:
  explicit io_object(const executor_type& executor) : io_(executor) {}
  // NOLINTNEXTLINE(performance-move-constructor-init): `other` keeps its executor.
  io_object(io_object&& other) noexcept : io_(other.io_), state_(std::move(other.state_)) {}
  io_object& operator=(io_object&& other) noexcept {
    state_ = std::move(other.state_);
    io_ = other.io_;
    return *this;
  }
  ~io_object() = default;

  [[nodiscard]] scheduler& get_scheduler() const noexcept { return io_.service->get_scheduler(); }

  template <class Op>
  struct initiation {
    using executor_type = asio::any_io_executor;
    [[nodiscard]] executor_type get_executor() const noexcept { return self->get_executor(); }

    template <class Handler, class... Args>
    void operator()(Handler&& handler, Args&&... args) const {
      const bool is_cancellable = asio::get_associated_cancellation_slot(handler).is_connected();
      Op& op = make_operation<Op>(self->io_, std::forward<Handler>(handler),
                                  std::forward<Args>(args)...);
      op.is_cancellable = is_cancellable;
      op.function_name = function_name;
      self->state_ ? start_operation(*self->state_, op)
                   : fail_moved_from(self->get_scheduler(), op);
    }

    io_object* self;
    const char* function_name;
  };

  template <class Op, class Signature, class Token, class... Args>
  auto initiate(const char* function_name, std::remove_reference_t<Token>& token, Args&&... args) {
    return asio::async_initiate<Token, Signature>(initiation<Op>{this, function_name}, token,
                                                  std::forward<Args>(args)...);
  }

  io_executor io_;
  std::shared_ptr<State> state_;
};

}  // namespace doze::detail::verbs
