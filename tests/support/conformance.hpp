// Checks Asio's requirements on an asynchronous operation, with every kind of completion token.
//
// check_conformance(io, initiate) calls `initiate(token)` many times. Each call must initiate one
// operation on `io` that succeeds while `io` runs, and return the initiating function's result.
#pragma once

#include <future>
#include <memory>
#include <stdexcept>

#include "support/asio_helpers.hpp"
#include "support/counting_allocator.hpp"

namespace doze::test {

/// A handler for any signature that expects success. All checks share its instantiations.
class move_only_handler {
 public:
  explicit move_only_handler(std::function<void()> callback)
      : callback_(std::make_unique<std::function<void()>>(std::move(callback))) {}

  template <class... Results>
  void operator()(error_code error, Results&&... /*results*/) {
    CHECK_MESSAGE(!error, error.message());
    (*callback_)();
  }

 private:
  std::unique_ptr<std::function<void()>> callback_;
};

template <class Initiate>
void check_callback_tokens(asio::io_context& io, Initiate& initiate) {
  int call_count = 0;
  const auto count_call = [&] { ++call_count; };

  // The handler never runs inside the initiating function, even if that is called from a handler,
  // and run() does not return before the operation completes.
  asio::post(io, [&] {
    initiate(move_only_handler{count_call});
    CHECK(call_count == 0);
  });
  run_until_done(io);
  CHECK(call_count == 1);

  // A deferred operation has no effect until it is invoked.
  auto deferred_operation = initiate(asio::deferred);
  run_until_done(io);
  CHECK(call_count == 1);
  std::move(deferred_operation)(move_only_handler{count_call});
  run_until_done(io);
  CHECK(call_count == 2);

  initiate(move_only_handler{[] { throw std::range_error{"thrown by a handler"}; }});
  io.restart();
  CHECK_THROWS_AS(io.run_for(hang_timeout), std::range_error);
  run_until_done(io);

  auto future = initiate(asio::use_future);
  run_until_done(io);
  REQUIRE(future.wait_for(0s) == std::future_status::ready);
  CHECK_NOTHROW(static_cast<void>(future.get()));
}

/// Checks the handler's associated executor, allocator and cancellation slot.
template <class Initiate>
void check_associators(asio::io_context& io, Initiate& initiate) {
  int call_count = 0;
  allocation_log log;
  asio::cancellation_signal signal;
  asio::io_context handler_context;
  const auto strand = asio::make_strand(handler_context);
  const auto on_completion = [&] {
    CHECK(strand.running_in_this_thread());
    CHECK(log.live_count == 0);
    signal.emit(asio::cancellation_type::all);  // After completion it must have no effect.
    ++call_count;
  };
  initiate(asio::bind_cancellation_slot(
      signal.slot(),
      asio::bind_allocator(counting_allocator<char>{log},
                           asio::bind_executor(strand, move_only_handler{on_completion}))));
  CHECK(log.total_count > 0);
  handler_context.poll();
  CHECK_MESSAGE(!handler_context.stopped(),
                "the handler's executor must count the operation as work");
  run_until_done(io);
  CHECK(call_count == 0);
  run_until_done(handler_context);
  CHECK(call_count == 1);
  signal.emit(asio::cancellation_type::all);
}

template <class Initiate>
asio::awaitable<void> check_coroutine_tokens(Initiate& initiate, int& await_count) {
  using namespace asio::experimental::awaitable_operators;
  const auto await_operation = [&]() -> asio::awaitable<void> {
    static_cast<void>(co_await initiate(asio::use_awaitable));
    ++await_count;
  };
  co_await await_operation();
  const auto deferred_result = co_await initiate(asio::as_tuple(asio::deferred));
  CHECK(!std::get<0>(deferred_result));
  const auto timed_result =
      co_await initiate(doze::cancel_after(1h, asio::as_tuple(asio::use_awaitable)));
  CHECK(!std::get<0>(timed_result));
  co_await (await_operation() && async_sleep(1ms));
  const auto first_result = co_await (await_operation() || async_sleep(1h));
  CHECK(first_result.index() == 0);
}

template <class Initiate>
void check_conformance(asio::io_context& io, Initiate initiate) {
  check_callback_tokens(io, initiate);
  check_associators(io, initiate);
  int await_count = 0;
  run_until_done(io, check_coroutine_tokens(initiate, await_count));
  spawn_task(asio::make_strand(io), check_coroutine_tokens(initiate, await_count));
  run_until_done(io);
  CHECK(await_count == 6);
}

}  // namespace doze::test
