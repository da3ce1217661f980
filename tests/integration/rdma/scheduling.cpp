// RDMA beside sockets, timers and threads, and the cost of idle connections.
#include <deque>

#include "rdma/fixture.hpp"
#include "rdma/provider_hooks.hpp"

namespace doze::test {
namespace {

asio::awaitable<void> run_ping_pong(rdma::connection& connection, rdma::buffer buffer,
                                    bool sends_first, int& round_count) {
  const auto token = asio::as_tuple(asio::use_awaitable);
  if (sends_first) co_await connection.async_send(buffer, token);
  for (;; ++round_count) {
    const auto received = co_await connection.async_receive(buffer, token);
    if (std::get<0>(received)) co_return;
    co_await connection.async_send(buffer, token);
  }
}

TEST_CASE_FIXTURE(connected_fixture, "a saturated connection does not starve other work") {
  SUBCASE("adaptive") {}
  SUBCASE("spin") { set_wait_policy(io.get_executor(), wait_policy::spin()); }
  connection_pair idle_pair{io};
  operation_result idle_receive;
  operation_result idle_disconnect;
  idle_pair.server.async_receive(remote_region.slice(8, 8), idle_receive.get_handler());
  idle_pair.server.async_receive(remote_region.slice(8, 8), idle_disconnect.get_handler());
  run_briefly(io);

  int round_count = 0;
  spawn_task(io, run_ping_pong(client, local_region.slice(0, 8), true, round_count));
  spawn_task(io, run_ping_pong(server, remote_region.slice(0, 8), false, round_count));
  asio::local::stream_protocol::socket left{io};
  asio::local::stream_protocol::socket right{io};
  asio::local::connect_pair(left, right);
  int echo_count = 0;
  const auto run_socket_traffic = [&]() -> asio::awaitable<void> {
    for (std::array<char, 1> byte{}; echo_count < 20 || round_count < 50; ++echo_count) {
      co_await async_sleep(1ms);
      co_await left.async_write_some(asio::buffer(byte), asio::use_awaitable);
      co_await right.async_read_some(asio::buffer(byte), asio::use_awaitable);
    }
    co_await idle_pair.client.async_send(local_region.slice(8, 8), asio::use_awaitable);
    co_await idle_pair.client.async_disconnect(asio::use_awaitable);
  };
  spawn_task(io, run_socket_traffic());
  run_until(io, [&] { return idle_disconnect.call_count == 1; });
  check_completed(idle_receive);
  CHECK(echo_count >= 20);

  const connection_pair new_pair{io};
  CHECK(new_pair.client.is_connected());
  client.close();
  run_until_done(io);
}

TEST_CASE("a message of many fragments is received over several time slices") {
  constexpr std::size_t fragment_count = 400;
  asio::io_context io;
  set_wait_policy(io.get_executor(), wait_policy::sleep());
  connection_pair pair{io, {.staging_slots = fragment_count, .staging_slot_size = 8}};
  const rdma::memory_region source{get_test_device(), fragment_count * 8};
  const rdma::memory_region destination{get_test_device(), fragment_count * 8};
  fill_pattern(source.bytes(), 1);
  pair.client.async_send(source, asio::detached);
  if (pair.client.flow_controlled()) {
    pair.client.async_read(
        {}, {}, asio::detached);  // Its completion implies that all fragments have arrived.
    run_until_done(io);
  }
  // Each batch of completions takes longer than a time slice, however fast the machine is.
  const poll_hook hook{pair.server, [] {
                         std::this_thread::sleep_for(1ms);
                         return true;
                       }};
  operation_result received;
  pair.server.async_receive(destination, received.get_handler());
  int handler_count = 0;
  for (io.restart(); received.call_count == 0; ++handler_count)
    REQUIRE(io.run_one_for(hang_timeout) == 1);
  CHECK(matches_pattern(destination.bytes(), 1));
  if (pair.client.flow_controlled()) CHECK(handler_count > 3);
}

TEST_CASE_FIXTURE(connected_fixture, "an idle connection causes no wake-up and no poll") {
  // After these, no frame of the handshake is still in transit.
  wait_for_arrival(io, client, remote_region);
  wait_for_arrival(io, server, remote_region);
  rdma::acceptor acceptor{io.get_executor(), make_endpoint()};
  acceptor.async_next_request(asio::detached);
  client.async_receive(local_region, asio::detached);
  server.async_receive(remote_region, asio::detached);
  io.restart();
  io.poll();  // Returns when the scheduler sleeps.
  const counters before = get_counters(io.get_executor());
  io.run_for(300ms);
  const counters after = get_counters(io.get_executor());
  CHECK(after.wakeups.total() == before.wakeups.total());
  CHECK(after.tests == before.tests);
  CHECK(after.asleep > before.asleep);
}

TEST_CASE_FIXTURE(connected_fixture, "idle connections do not add to the cost of a busy one") {
  set_wait_policy(io.get_executor(), wait_policy::sleep());
  std::deque<connection_pair> idle_pairs;
  for (int n = 0; n < 20; ++n) {
    idle_pairs.emplace_back(io,
                            rdma::connection_options{.staging_slots = 2, .staging_slot_size = 8});
    idle_pairs.back().server.async_receive({}, asio::detached);
  }
  run_briefly(io);
  const counters before = get_counters(io.get_executor());
  for (int n = 0; n < 50; ++n) {
    operation_result read;
    client.async_read(local_region.slice(0, 8), remote_region.remote(), read.get_handler());
    run_until(io, [&] { return read.has_succeeded(); });
  }
  CHECK(get_counters(io.get_executor()).tests - before.tests < 50 * idle_pairs.size());
}

TEST_CASE("three threads run one context, with a strand for each coroutine") {
  asio::io_context io;
  std::deque<connection_pair> pairs;
  for (int n = 0; n < 3; ++n) pairs.emplace_back(io);
  std::atomic<int> intact_count = 0;
  const auto transfer_messages = [&](rdma::connection& connection,
                                     bool is_sender) -> asio::awaitable<void> {
    const rdma::memory_region memory{connection.get_device(), 300};
    for (std::size_t n = 0; n < 100; ++n) {
      if (is_sender) {
        fill_pattern(memory.bytes(), n);
        co_await connection.async_send(memory, asio::use_awaitable);
      } else {
        co_await connection.async_receive(memory, asio::use_awaitable);
        if (matches_pattern(memory.bytes(), n)) ++intact_count;
      }
    }
    co_await connection.async_disconnect(asio::use_awaitable);
  };
  const auto spawn_on_strand = [&](rdma::connection& connection, bool is_sender) {
    asio::co_spawn(asio::make_strand(io), transfer_messages(connection, is_sender), asio::detached);
  };
  for (connection_pair& item : pairs) {
    spawn_on_strand(item.client, true);
    spawn_on_strand(item.server, false);
  }
  io.restart();
  {
    const std::jthread second{[&] { io.run_for(hang_timeout); }};
    const std::jthread third{[&] { io.run_for(hang_timeout); }};
    io.run_for(hang_timeout);
  }
  CHECK(io.stopped());
  CHECK(intact_count == 300);
}

}  // namespace
}  // namespace doze::test
