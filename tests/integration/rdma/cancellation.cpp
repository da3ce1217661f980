// Cancelling transfers, before and after they are posted.
#include "rdma/fixture.hpp"
#include "rdma/provider_hooks.hpp"

namespace doze::test {
namespace {

struct cancellable_result : operation_result {
  [[nodiscard]] auto get_handler() {
    return asio::bind_cancellation_slot(signal.slot(), operation_result::get_handler());
  }
  void cancel(asio::cancellation_type type = asio::cancellation_type::terminal) {
    signal.emit(type);
  }

  asio::cancellation_signal signal;
};

/// Without flow control, receives are posted directly on iWARP too.
struct plain_verbs_fixture {
  asio::io_context io;
  connection_pair pair{io, {.send_depth = 1, .receive_depth = 2, .flow_control = false}};
  rdma::device device = get_test_device();
  rdma::memory_region source{device, 16, all_remote_access};
  cancellable_result first;
};

TEST_CASE_FIXTURE(plain_verbs_fixture, "the next receive gets the message of a cancelled receive") {
  const rdma::memory_region cancelled_region{device, 8};
  const rdma::memory_region target{device, 16};
  fill_pattern(source.bytes().first(8), 1);
  fill_pattern(source.bytes().last(8), 2);
  std::array<operation_result, 2> later_results;
  const auto initiate_receive = [&](std::size_t n) {
    pair.server.async_receive(target.slice(n * 8, 8), later_results.at(n).get_handler());
  };
  const auto cancel_and_send = [&] {
    first.cancel(asio::cancellation_type::total);
    run_until(io, [&] { return first.call_count == 1; });
    pair.client.async_send(source.slice(0, 8), asio::detached);
  };
  pair.server.async_receive(cancelled_region, first.get_handler());
  SUBCASE("initiated before the cancellation") {
    initiate_receive(0);
    cancel_and_send();
  }
  SUBCASE("initiated after the message") {
    cancel_and_send();
    run_until_done(io);
    wait_for_arrival(io, pair.client, source);
    initiate_receive(0);
  }
  run_until_done(io);
  check_completed(first, asio::error::operation_aborted);
  check_completed(later_results[0]);
  initiate_receive(1);
  pair.client.async_send(source.slice(8, 8), asio::detached);
  run_until_done(io);
  check_completed(later_results[1]);
  CHECK(std::ranges::equal(target.bytes(), source.bytes()));
  CHECK(std::ranges::count(cancelled_region.bytes(), std::byte{}) == 8);
}

TEST_CASE_FIXTURE(plain_verbs_fixture, "a cancelled receive's message outlives the connection") {
  pair.server.async_receive(rdma::memory_region{device, 16}, first.get_handler());
  first.cancel();
  fill_pattern(source.bytes(), 3);
  pair.client.async_send(source, asio::detached);
  pair.client.async_disconnect(asio::detached);
  pair.server.async_wait_disconnect(asio::detached);
  run_until_done(io);
  const rdma::memory_region target{device, 16};
  std::array<operation_result, 2> later_results;
  for (operation_result& item : later_results)
    pair.server.async_receive(target, item.get_handler());
  run_until_done(io);
  check_completed(later_results[0]);
  check_completed(later_results[1], errc::disconnected);
  CHECK(matches_pattern(target.bytes(), 3));
}

TEST_CASE_FIXTURE(connected_fixture,
                  "a cancellable receive reports truncation and immediate data") {
  fill_pattern(local_region.bytes(), 1);
  cancellable_result too_short;
  server.async_receive(remote_region.slice(0, 8), too_short.get_handler());
  client.async_send(local_region.slice(0, 9), asio::detached);
  run_until_done(io);
  check_completed(too_short, errc::message_too_long);
  CHECK(remote_region.bytes()[8] == std::byte{});
  if (!device.supports_immediate_data()) return;
  cancellable_result notified;
  server.async_receive({}, notified.get_handler());
  client.async_write_with_immediate(local_region, remote_region.remote(), 77, asio::detached);
  run_until_done(io);
  check_completed(notified);
  CHECK(notified.message.immediate == 77);
  CHECK(notified.message.size == local_region.size());
}

TEST_CASE("messages that race with receive timeouts arrive once and in order") {
  constexpr std::size_t message_count = 100;
  constexpr std::size_t size_step = 200;
  asio::io_context io;
  connection_pair pair{io, {.staging_slots = 2, .staging_slot_size = 2000}};
  const rdma::memory_region source{get_test_device(), message_count * size_step};
  const rdma::memory_region destination{get_test_device(), message_count * size_step};
  int timeout_count = 0;
  const auto send_all = [&]() -> asio::awaitable<void> {
    co_await async_wait_until([&] { return timeout_count > 0; });
    for (std::size_t n = 0; n < message_count; ++n) {
      co_await async_sleep(n % 4 * 1ms);
      fill_pattern(source.bytes().first(n * size_step), n);
      co_await pair.client.async_send(source.slice(0, n * size_step), asio::use_awaitable);
    }
  };
  const auto receive_all = [&]() -> asio::awaitable<void> {
    for (std::size_t n = 0, attempt_count = 0; n < message_count; ++attempt_count) {
      std::ranges::fill(destination.bytes(), std::byte{});
      const auto [error, message] = co_await pair.server.async_receive(
          destination,
          cancel_after(attempt_count % 5 * 100us, asio::as_tuple(asio::use_awaitable)));
      if (error == asio::error::operation_aborted) {
        ++timeout_count;
        continue;
      }
      REQUIRE(message.size == n * size_step);
      CHECK(matches_pattern(destination.bytes().first(message.size), n++));
    }
  };
  spawn_task(io, send_all());
  run_until_done(io, receive_all());
}

TEST_CASE("a receive that is cancelled in the middle of a message") {
  // The client's context does not run while the server's does, so only one fragment is sent.
  asio::io_context client_io;
  asio::io_context server_io;
  connection_pair pair{client_io, server_io, {.staging_slots = 1, .staging_slot_size = 100}};
  if (!pair.server.flow_controlled()) return;

  const rdma::memory_region source{get_test_device(), 300};
  const rdma::memory_region destination{get_test_device(), 300};
  fill_pattern(source.bytes(), 1);
  cancellable_result first;
  const auto cancel_after_first_fragment = [&](std::size_t size, asio::cancellation_type type) {
    pair.server.async_receive(destination.slice(0, size), first.get_handler());
    pair.client.async_send(source, asio::detached);
    run_until(server_io, [&] { return destination.bytes()[0] != std::byte{}; });
    first.cancel(type);
  };
  const auto check_next_receive = [&] {
    fill_pattern(destination.bytes(), 2);
    operation_result second;
    pair.server.async_receive(destination, second.get_handler());
    run_both_until(client_io, server_io, [&] { return second.call_count == 1; });
    check_completed(second);
    CHECK(second.message.size == 300);
  };

  SUBCASE("passes its fragments to the next receive") {
    cancel_after_first_fragment(300, asio::cancellation_type::partial);
    run_until_done(server_io);
    check_completed(first, asio::error::operation_aborted);
    CHECK(first.message.size == 100);
    check_next_receive();
  }
  SUBCASE("reports a message that is already too long") {
    cancel_after_first_fragment(50, asio::cancellation_type::terminal);
    run_until_done(server_io);
    check_completed(first, errc::message_too_long);
    pair.client.async_send(source, asio::detached);
    check_next_receive();
  }
  SUBCASE("ignores total cancellation, because its buffer has been written") {
    cancel_after_first_fragment(300, asio::cancellation_type::total);
    run_both_until(client_io, server_io, [&] { return first.call_count == 1; });
    check_completed(first);
  }
  CHECK(matches_pattern(destination.bytes(), 1));
}

TEST_CASE_FIXTURE(plain_verbs_fixture, "a cancelled receive into borrowed memory continues") {
  std::array<std::byte, 16> memory{};
  const rdma::memory_region borrowed{device, std::span<std::byte>{memory}};
  pair.server.async_receive(borrowed, first.get_handler());
  first.cancel();
  run_briefly(io);
  CHECK(first.call_count == 0);
  fill_pattern(source.bytes(), 6);
  pair.client.async_send(source, asio::detached);
  run_until_done(io);
  check_completed(first);
  CHECK(matches_pattern(memory, 6));
}

TEST_CASE_FIXTURE(plain_verbs_fixture, "a cancelled read keeps its memory and its completion") {
  fill_pattern(source.bytes(), 7);
  std::weak_ptr<void> memory;
  {
    const auto hook = hide_completions(pair.client);
    const rdma::buffer owned = rdma::memory_region{device, 16};
    memory = owned.region();
    pair.client.async_read(owned, source.remote(), first.get_handler());
    first.cancel();
    run_until(io, [&] { return first.call_count == 1; });
  }
  CHECK(!memory.expired());
  const rdma::memory_region target{device, 16};
  operation_result second;
  pair.client.async_read(target, source.remote(), second.get_handler());
  run_until_done(io);
  check_completed(first, errc::abandoned);
  check_completed(second);
  CHECK(matches_pattern(target.bytes(), 7));
  CHECK(memory.expired());
}

TEST_CASE_FIXTURE(plain_verbs_fixture, "a transfer that waits for a free slot is aborted") {
  const rdma::memory_region zeros{device, 16};
  fill_pattern(source.bytes(), 8);
  operation_result before;
  {
    const auto hook = hide_completions(pair.client);
    pair.client.async_write({}, source.remote(), before.get_handler());
    pair.client.async_write(zeros, source.remote(), first.get_handler());
    first.cancel(asio::cancellation_type::total);
  }
  run_until_done(io);
  check_completed(before);
  check_completed(first, asio::error::operation_aborted);
  CHECK(matches_pattern(source.bytes(), 8));
}

TEST_CASE_FIXTURE(plain_verbs_fixture, "a queued completion takes precedence over cancellation") {
  {
    const auto hook = hide_completions(pair.server);
    pair.server.async_receive(rdma::memory_region{device, 16}, first.get_handler());
    pair.client.async_send(source, asio::detached);
    wait_for_arrival(io, pair.client, source);
  }
  first.cancel();
  run_until_done(io);
  check_completed(first);
}

TEST_CASE("only terminal cancellation aborts a handshake") {
  asio::io_context io;
  rdma::acceptor acceptor{io.get_executor(), make_endpoint()};
  rdma::connection client{io.get_executor()};
  cancellable_result connected;
  client.async_connect(acceptor.local_endpoint(), connected.get_handler());
  rdma::connection server = wait_for_request(io, acceptor);
  connected.cancel(asio::cancellation_type::total);
  connected.cancel(asio::cancellation_type::partial);
  server.async_accept(asio::detached);
  run_until_done(io);
  check_completed(connected);
}

TEST_CASE_FIXTURE(connected_fixture, "an abandoned send still arrives completely") {
  cancellable_result sent;
  {
    const rdma::memory_region owned{device, 3 << 20};
    fill_pattern(owned.bytes(), 2);
    client.async_send(owned, sent.get_handler());
  }
  // Only terminal cancellation permits the side effect.
  sent.cancel(asio::cancellation_type::total);
  sent.cancel(asio::cancellation_type::partial);
  run_briefly(io);
  CHECK(sent.call_count == 0);
  sent.cancel();
  run_until(io, [&] { return sent.call_count == 1; });
  const rdma::memory_region target{device, 3 << 20};
  operation_result received;
  server.async_receive(target, received.get_handler());
  run_until_done(io);
  check_completed(sent, errc::abandoned);
  check_completed(received);
  CHECK(matches_pattern(target.bytes(), 2));
}

TEST_CASE_FIXTURE(connected_fixture,
                  "timeouts cancel waits for a message, a request and a disconnect") {
  rdma::acceptor acceptor{io.get_executor(), make_endpoint()};
  operation_result received;
  operation_result disconnected;
  error_code requested;
  client.async_receive(local_region, cancel_after(5ms, received.get_handler()));
  client.async_wait_disconnect(cancel_after(5ms, disconnected.get_handler()));
  acceptor.async_next_request(
      cancel_after(5ms, [&](error_code error, rdma::connection) { requested = error; }));
  run_until_done(io);
  const error_code aborted = asio::error::operation_aborted;
  check_completed(received, aborted);
  check_completed(disconnected, aborted);
  CHECK(requested == aborted);
  CHECK(client.is_connected());
}

}  // namespace
}  // namespace doze::test
