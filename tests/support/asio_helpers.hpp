// Functions that run an io_context and coroutines in a test.
#pragma once

#include <doctest/doctest.h>

#include <doze/cancel_after.hpp>

#include <boost/asio.hpp>
#include <boost/asio/experimental/awaitable_operators.hpp>
#include <chrono>
#include <functional>

namespace doze::test {

using namespace std::chrono_literals;
using boost::system::error_code;

/// Only a hang should reach this timeout, however slow the machine is.
inline constexpr std::chrono::seconds hang_timeout = 60s;

/// Runs `io` until it has no work, and fails the test case if `timeout` expires first.
inline void run_until_done(asio::io_context& io, std::chrono::seconds timeout = hang_timeout) {
  io.restart();
  io.run_for(timeout);
  REQUIRE_MESSAGE(io.stopped(), "the io_context still has work after ", timeout.count(), " s");
}

/// Starts a coroutine whose exception, if any, propagates out of io_context::run().
template <class Executor>
void spawn_task(Executor&& executor, asio::awaitable<void> task) {
  asio::co_spawn(executor, std::move(task), [](const std::exception_ptr& error) {
    if (error) std::rethrow_exception(error);
  });
}

inline void run_until_done(asio::io_context& io, asio::awaitable<void> task) {
  spawn_task(io, std::move(task));
  run_until_done(io);
}

inline asio::awaitable<void> async_sleep(std::chrono::nanoseconds duration) {
  asio::steady_timer timer{co_await asio::this_coro::executor, duration};
  co_await timer.async_wait(asio::use_awaitable);
}

/// Evaluates `predicate` on an Asio timer until it is true. It makes no MPI or verbs call.
inline asio::awaitable<void> async_wait_until(std::function<bool()> predicate) {
  while (!predicate()) co_await async_sleep(200us);
}

}  // namespace doze::test
