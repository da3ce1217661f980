// doze::cancel_after(duration, token) and doze::cancel_after(duration, cancellation_type, token).
//
// Adapts a completion token so that its operation receives a cancellation signal, terminal by
// default, after the duration. The handler always receives the operation's own result, so a message
// that arrives before the cancellation takes effect is delivered.
#pragma once

#include <doze/detail/asio.hpp>

#if DOZE_ASIO_HAS_CANCEL_AFTER

#include <boost/asio/cancel_after.hpp>

namespace doze {
using asio::cancel_after;
}  // namespace doze

#else

#include <boost/asio/associated_allocator.hpp>
#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/steady_timer.hpp>
#include <chrono>
#include <memory>

#include <doze/detail/operation.hpp>

namespace doze {
namespace detail {

struct timeout_settings {
  std::chrono::steady_clock::duration timeout;
  asio::cancellation_type type;
};

template <class Token>
struct timeout_token {
  timeout_token(timeout_settings token_settings, Token inner_token)
      : settings(token_settings), token(std::move(inner_token)) {}

  timeout_settings settings;
  Token token;
};

/// Owned by the operation's handler. The timer's handler and the caller's cancellation slot have
/// weak pointers to it. All three run on the handler's executor.
struct timeout_state {
  explicit timeout_state(const asio::any_io_executor& executor) : timer(executor) {}

  asio::steady_timer timer;
  asio::cancellation_signal signal;
};

struct cancellation_forwarder {
  explicit cancellation_forwarder(std::weak_ptr<timeout_state> state) : target(std::move(state)) {}

  void operator()(asio::cancellation_type type) const {
    if (const auto state = target.lock()) state->signal.emit(type);
  }

  std::weak_ptr<timeout_state> target;
};

template <class Handler>
struct timeout_handler {
  using executor_type = asio::associated_executor_t<Handler, asio::any_io_executor>;
  using allocator_type = asio::associated_allocator_t<Handler>;
  using cancellation_slot_type = asio::cancellation_slot;

  [[nodiscard]] executor_type get_executor() const noexcept { return executor; }
  [[nodiscard]] allocator_type get_allocator() const noexcept {
    return asio::get_associated_allocator(handler);
  }
  [[nodiscard]] cancellation_slot_type get_cancellation_slot() const noexcept {
    return state->signal.slot();
  }

  template <class... Results>
  void operator()(Results&&... results) {
    state.reset();
    std::move(handler)(std::forward<Results>(results)...);
  }

  Handler handler;
  executor_type executor;
  std::shared_ptr<timeout_state> state;
};

template <class Initiation>
struct initiate_with_timeout {
  /// Before Boost 1.86, token adapters hide the initiation's executor, so use the handler's.
  template <class Handler>
  [[nodiscard]] asio::any_io_executor get_timer_executor(const Handler& handler) const {
    if constexpr (requires { initiation.get_executor(); }) {
      return initiation.get_executor();
    } else {
      static_assert(!std::is_same_v<asio::associated_executor_t<Handler>, asio::system_executor>,
                    "doze: cancel_after needs an executor; make it the outermost token adapter");
      return asio::get_associated_executor(handler);
    }
  }

  template <class Handler, class... Args>
  void operator()(Handler&& handler, timeout_settings settings, Args&&... args) {
    const asio::any_io_executor io = get_timer_executor(handler);
    const auto executor = asio::get_associated_executor(handler, io);
    const auto state = std::allocate_shared<timeout_state>(pool_allocator<timeout_state>{}, io);
    auto outer_slot = asio::get_associated_cancellation_slot(handler);
    if (outer_slot.is_connected()) outer_slot.template emplace<cancellation_forwarder>(state);

    // The timer starts after the operation has connected to the cancellation slot. If the
    // operation has already completed, this call destroys `state`, which cancels the timer.
    std::move(initiation)(
        timeout_handler<std::decay_t<Handler> >{std::forward<Handler>(handler), executor, state},
        std::forward<Args>(args)...);
    const auto now = asio::steady_timer::clock_type::now();
    state->timer.expires_after(
        std::min(settings.timeout, asio::steady_timer::time_point::max() - now));
    state->timer.async_wait(asio::bind_executor(
        executor,
        [forwarder = cancellation_forwarder{state}, settings](boost::system::error_code error) {
          if (!error) forwarder(settings.type);
        }));
  }

  Initiation initiation;
};

}  // namespace detail

template <class Token>
detail::timeout_token<std::decay_t<Token> > cancel_after(
    std::chrono::steady_clock::duration timeout, asio::cancellation_type type, Token&& token) {
  return {{timeout, type}, std::forward<Token>(token)};
}

template <class Token>
auto cancel_after(std::chrono::steady_clock::duration timeout, Token&& token) {
  return doze::cancel_after(timeout, asio::cancellation_type::terminal, std::forward<Token>(token));
}

}  // namespace doze

template <class Token, class... Signatures>
struct boost::asio::async_result<doze::detail::timeout_token<Token>, Signatures...> {
  template <class Initiation, class... Args>
  static auto initiate(Initiation&& initiation, doze::detail::timeout_token<Token> token,
                       Args&&... args)
      -> decltype(async_initiate<Token, Signatures...>(
          std::declval<doze::detail::initiate_with_timeout<std::decay_t<Initiation> > >(),
          token.token, token.settings, std::forward<Args>(args)...)) {
    return async_initiate<Token, Signatures...>(
        doze::detail::initiate_with_timeout<std::decay_t<Initiation> >{
            std::forward<Initiation>(initiation)},
        token.token, token.settings, std::forward<Args>(args)...);
  }
};

#endif
