// The termination of a connection, by either side.
#include <deque>

#include "rdma/fixture.hpp"

namespace doze::test {

/// Connects, and initiates no receive until it is killed.
int run_idle_peer(unsigned short port) {  // NOLINT(misc-use-internal-linkage): for main.cpp.
  asio::io_context io;
  rdma::connection peer{io.get_executor()};
  peer.async_connect(make_endpoint(port), asio::detached);
  peer.async_wait_disconnect(asio::detached);
  io.run();
  return 1;
}

namespace {

TEST_CASE_FIXTURE(connected_fixture,
                  "a disconnect delivers earlier sends, and fails each other operation once") {
  std::deque<operation_result> delivered;
  std::deque<operation_result> failed;
  for (std::size_t n = 0; n < 200; ++n) {
    server.async_receive(remote_region.slice(n * 8, 8), delivered.emplace_back().get_handler());
    client.async_send(local_region.slice(n * 8, 8), delivered.emplace_back().get_handler());
  }
  client.async_disconnect(delivered.emplace_back().get_handler());
  server.async_wait_disconnect(delivered.emplace_back().get_handler());
  client.async_send(local_region, failed.emplace_back().get_handler());
  for (int n = 0; n < 200; ++n) {
    client.async_receive(local_region, failed.emplace_back().get_handler());
    server.async_receive(remote_region, failed.emplace_back().get_handler());
  }
  run_until_done(io);
  for (rdma::connection* connection : {&client, &server}) {
    CHECK(connection->failure() == errc::disconnected);
    CHECK(connection->native_handle()->qp == nullptr);
    connection->async_send(local_region, failed.emplace_back().get_handler());
    connection->async_receive(local_region, failed.emplace_back().get_handler());
    connection->async_disconnect(delivered.emplace_back().get_handler());
  }
  run_until_done(io);
  CHECK(std::ranges::all_of(delivered, &operation_result::has_succeeded));
  for (const operation_result& item : failed) check_completed(item, errc::disconnected);
}

TEST_CASE_FIXTURE(connected_fixture, "a successful send can be received after the disconnect") {
  fill_pattern(local_region.bytes(), 4);
  operation_result sent;
  operation_result received;
  client.async_send(local_region, sent.get_handler());
  client.async_disconnect(asio::detached);
  if (server.flow_controlled()) {
    server.async_wait_disconnect(asio::detached);
    run_until_done(io);
    check_completed(sent);
  } else {
    run_briefly(io);
    CHECK(sent.call_count == 0);
  }
  server.async_receive(remote_region, received.get_handler());
  run_until_done(io);
  check_completed(sent);
  check_completed(received);
  CHECK(matches_pattern(remote_region.bytes(), 4));
}

TEST_CASE_FIXTURE(connected_fixture, "closing aborts this side and disconnects the other") {
  operation_result local_receive;
  operation_result disconnect_wait;
  operation_result remote_receive;
  client.async_receive(local_region, local_receive.get_handler());
  client.async_wait_disconnect(disconnect_wait.get_handler());
  server.async_receive(remote_region, remote_receive.get_handler());
  run_briefly(io);
  SUBCASE("close") { client.close(); }
  SUBCASE("destroy") { const rdma::connection moved = std::move(client); }
  run_until_done(io);
  check_completed(local_receive, asio::error::operation_aborted);
  check_completed(disconnect_wait, asio::error::operation_aborted);
  check_completed(remote_receive, errc::disconnected);
}

TEST_CASE_FIXTURE(connected_fixture,
                  "a connection is destroyed in the handler for its disconnect") {
  auto victim = std::make_unique<rdma::connection>(std::move(server));
  operation_result second;
  victim->async_receive(remote_region, [&](error_code error, rdma::message) {
    CHECK(error == errc::disconnected);
    victim.reset();
  });
  victim->async_receive(remote_region, second.get_handler());
  client.async_disconnect(asio::detached);
  run_until_done(io);
  CHECK(!victim);
  check_completed(second, errc::disconnected);
}

TEST_CASE("sends wait for free slots, and then the peer is killed") {
  asio::io_context io;
  rdma::acceptor acceptor{io.get_executor(), make_endpoint(), {.send_depth = 8}};
  child_process peer{
      {"/proc/self/exe", "--peer", std::to_string(acceptor.local_endpoint().port())}};
  rdma::connection server = wait_for_request(io, acceptor);
  server.async_accept(asio::detached);
  run_until_done(io);
  const rdma::memory_region memory{server.get_device(), 64};
  std::deque<operation_result> results;
  for (int n = 0; n < 200; ++n) server.async_send(memory, results.emplace_back().get_handler());
  for (int n = 0; n < 200; ++n) server.async_receive(memory, results.emplace_back().get_handler());
  // This many sends fit in the peer's staging slots.
  const long staged_count = server.flow_controlled() ? rdma::connection_options{}.staging_slots : 0;
  run_until(io, [&] {
    return std::ranges::count_if(results, &operation_result::has_succeeded) >= staged_count;
  });
  run_briefly(io);
  CHECK(std::ssize(pending_operations(io.get_executor())) == 400 - staged_count);

  peer.kill();
  run_until_done(io);
  CHECK(std::ranges::count_if(results, &operation_result::has_succeeded) == staged_count);
  CHECK(std::ranges::all_of(results,
                            [](const operation_result& item) { return item.call_count == 1; }));
  CHECK(server.failure());
}

/// Records whether the queue pair was destroyed before the coroutine's frame.
struct queue_pair_observer {
  ~queue_pair_observer() { was_destroyed_first = connection.native_handle()->qp == nullptr; }
  rdma::connection& connection;
  bool& was_destroyed_first;
};

asio::awaitable<void> receive_into_frame(rdma::connection connection, bool& was_destroyed_first) {
  std::array<std::byte, 64> memory{};
  const rdma::memory_region region{connection.get_device(), std::span<std::byte>{memory}};
  const queue_pair_observer observer{connection, was_destroyed_first};
  co_await connection.async_receive(region, asio::use_awaitable);
}

TEST_CASE("destroying the io_context stops the device before it frees a coroutine's buffers") {
  std::array<bool, 2> was_destroyed_first{};
  {
    asio::io_context io;
    connection_pair pair{io};
    spawn_task(io, receive_into_frame(std::move(pair.client), was_destroyed_first[0]));
    spawn_task(io, receive_into_frame(std::move(pair.server), was_destroyed_first[1]));
    auto acceptor = std::make_shared<rdma::acceptor>(io.get_executor(), make_endpoint());
    acceptor->async_next_request(
        [acceptor](error_code, rdma::connection) { FAIL("the handler was invoked"); });
    run_until(io, [&] { return pending_operations(io.get_executor()).size() == 3; });
  }
  CHECK(was_destroyed_first == std::array{true, true});
}

}  // namespace
}  // namespace doze::test
