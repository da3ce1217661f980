// Attaches a completion handler to an operation, following Asio's requirements on its associated
// executor, allocator and cancellation slot.
#pragma once

#include <doze/detail/asio.hpp>

#include <boost/asio/associated_allocator.hpp>
#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>

#include <doze/detail/operation.hpp>
#include <doze/detail/scheduler_service.hpp>

namespace doze::detail {

/// Counts as outstanding work on a Networking TS executor, such as io_context::strand.
template <class Executor>
struct tracked_work : asio::executor_work_guard<Executor> {
  explicit tracked_work(const Executor& executor) : asio::executor_work_guard<Executor>(executor) {}
};

/// The specialization for a standard executor. It is half the size of a work guard.
template <class Executor>
  requires asio::execution::is_executor<Executor>::value
struct tracked_work<Executor> {
  explicit tracked_work(const Executor& base_executor)
      : executor(asio::prefer(base_executor, asio::execution::outstanding_work_t::tracked)) {}
  [[nodiscard]] const auto& get_executor() const noexcept { return executor; }

  tracked_executor_t<Executor> executor;
};

/// The object in a cancellation slot. It and its operation point to each other, and whichever is
/// destroyed first clears the other's pointer, so a signal after completion has no effect.
template <class Base>
class cancellation_handler {
 public:
  cancellation_handler(Base& op, cancellation_handler*& back_pointer) noexcept
      : op_(&op), back_pointer_(&back_pointer) {
    back_pointer = this;
  }
  cancellation_handler(const cancellation_handler&) = delete;
  cancellation_handler& operator=(const cancellation_handler&) = delete;
  ~cancellation_handler() {
    if (op_ != nullptr) *back_pointer_ = nullptr;
  }

  void operator()(asio::cancellation_type type) const {
    if (op_ == nullptr || type == asio::cancellation_type::none) return;
    using enum asio::cancellation_type;
    if ((type & terminal) != none) {
      op_->cancel(cancellation::terminal);
    } else {
      op_->cancel((type & partial) != none ? cancellation::partial : cancellation::total);
    }
  }

  void disconnect() noexcept { op_ = nullptr; }

 private:
  Base* op_;
  cancellation_handler** back_pointer_;
};

/// `Base` derives from `operation`, and has these members:
///   take_results()  Returns a tuple of the handler's arguments.
///   cancel(type)    Runs on the handler's executor, possibly after the operation has finished.
template <class Base, class Handler>
class handler_op final : public Base {
  using executor_type = asio::associated_executor_t<Handler, asio::any_io_executor>;
  using handler_allocator = asio::associated_allocator_t<Handler>;
  // std::allocator<void> means that the handler has no allocator, so the pool is used.
  using allocator_type = std::conditional_t<std::is_same_v<handler_allocator, std::allocator<void>>,
                                            pool_allocator<void>, handler_allocator>;
  using traits = std::allocator_traits<allocator_type>::template rebind_traits<handler_op>;

 public:
  template <class... Args>
  static handler_op& create(const io_executor& io, Handler&& handler, Args&&... args) {
    typename traits::allocator_type allocator{get_handler_allocator(handler)};
    auto deallocate = [&](handler_op* p) { traits::deallocate(allocator, p, 1); };
    std::unique_ptr<handler_op, decltype(deallocate)> memory{traits::allocate(allocator, 1),
                                                             deallocate};
    new (memory.get()) handler_op(io, std::move(handler), std::forward<Args>(args)...);
    return *memory.release();
  }

  void complete() override {
    if (!work_) {
      invoke_handler();
      return;
    }
    // The whole operation is dispatched, not only its handler: a cancellation signal on the
    // handler's executor may access the operation until it is freed.
    const auto work = std::move(*work_);
    asio::dispatch(work.get_executor(), invoker{pointer{this}, get_handler_allocator(handler_)});
  }

  void destroy() noexcept override { release_handler(); }

 private:
  using pointer = operation_ptr<handler_op>;

  struct invoker {
    using allocator_type = handler_op::allocator_type;
    [[nodiscard]] allocator_type get_allocator() const noexcept { return allocator; }
    void operator()() { op.release()->invoke_handler(); }

    pointer op;
    allocator_type allocator;
  };

  template <class... Args>
  handler_op(const io_executor& io, Handler&& handler, Args&&... args)
      : Base(std::forward<Args>(args)...), handler_(std::move(handler)) {
    if constexpr (std::is_same_v<asio::associated_executor_t<Handler>,
                                 asio::associated_executor_t<void (*)()>> &&
                  std::is_same_v<executor_type, asio::any_io_executor>) {
      // The handler has no associated executor.
      if (!io.is_context_executor) work_.emplace(io.executor);
    } else {
      const executor_type executor = asio::get_associated_executor(handler_, io.executor);
      if (!io.service->is_context_executor(executor)) work_.emplace(executor);
    }
    auto slot = asio::get_associated_cancellation_slot(handler_);
    if (slot.is_connected())
      slot.template emplace<cancellation_handler<Base>>(*this, cancellation_handler_);
  }

  ~handler_op() {
    if (cancellation_handler_ != nullptr) cancellation_handler_->disconnect();
  }

  static allocator_type get_handler_allocator(const Handler& handler) noexcept {
    if constexpr (std::is_same_v<allocator_type, handler_allocator>) {
      return asio::get_associated_allocator(handler);
    } else {
      return {};
    }
  }

  /// Frees the operation. The handler outlives it, because it may own the allocator's memory.
  Handler release_handler() {
    typename traits::allocator_type allocator{get_handler_allocator(handler_)};
    Handler handler = std::move(handler_);
    this->~handler_op();
    traits::deallocate(allocator, this, 1);
    return handler;
  }

  void invoke_handler() {
    auto results = this->take_results();
    std::apply(release_handler(), std::move(results));
  }

  Handler handler_;
  cancellation_handler<Base>* cancellation_handler_ = nullptr;
  // Empty if the scheduler may invoke the handler directly.
  std::optional<tracked_work<executor_type>> work_;
};

/// Allocates an operation. The caller passes it to an event source, which either completes it or
/// destroys it, exactly once.
template <class Base, class Handler, class... Args>
Base& make_operation(const io_executor& io, Handler&& handler, Args&&... args) {
  using handler_type = std::decay_t<Handler>;
  if constexpr (std::is_same_v<handler_type, Handler>) {
    return handler_op<Base, handler_type>::create(io, std::forward<Handler>(handler),
                                                  std::forward<Args>(args)...);
  } else {
    return handler_op<Base, handler_type>::create(io, handler_type{handler},
                                                  std::forward<Args>(args)...);
  }
}

}  // namespace doze::detail
