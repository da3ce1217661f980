// Establishing and rejecting connections, between doze and plain verbs programs too.
#include <poll.h>

#include <filesystem>

#include "rdma/fixture.hpp"

namespace doze::test {
namespace {

struct acceptor_fixture {
  asio::io_context io;
  rdma::acceptor acceptor{io.get_executor(), make_endpoint()};
  rdma::connection client{io.get_executor()};
  operation_result connected;
};

TEST_CASE_FIXTURE(acceptor_fixture, "private data is delivered in both directions") {
  client.async_connect(acceptor.local_endpoint(), to_bytes("hello"), connected.get_handler());
  rdma::connection server = wait_for_request(io, acceptor);
  CHECK(to_text(server.peer_data()) == "hello");
  CHECK(!server.is_connected());
  operation_result accepted;
  server.async_accept(to_bytes("welcome"), accepted.get_handler());
  run_until_done(io);
  check_completed(connected);
  check_completed(accepted);
  CHECK(to_text(client.peer_data()) == "welcome");
  CHECK(client.is_connected());
  CHECK(client.remote_endpoint() == acceptor.local_endpoint());
  CHECK(server.remote_endpoint().address() == client.local_endpoint().address());
  CHECK(server.get_device() == acceptor.get_device());
  CHECK(client.native_handle()->qp != nullptr);
}

TEST_CASE_FIXTURE(acceptor_fixture, "transfers initiated before the handshake wait for it") {
  const rdma::memory_region memory{acceptor.get_device(), 16};
  fill_pattern(memory.bytes().first(8), 1);
  std::array<operation_result, 4> results;
  client.async_resolve(acceptor.local_endpoint(), results[0].get_handler());
  run_until_done(io);
  client.async_send(memory.slice(0, 8), results[1].get_handler());
  client.async_connect(acceptor.local_endpoint(), connected.get_handler());
  rdma::connection server = wait_for_request(io, acceptor);
  server.async_receive(memory.slice(8, 8), results[2].get_handler());
  server.async_accept(results[3].get_handler());
  run_until_done(io);
  for (const operation_result& item : results) check_completed(item);
  CHECK(matches_pattern(memory.bytes().last(8), 1));
}

TEST_CASE_FIXTURE(acceptor_fixture, "a connection is destroyed in the handler for its rejection") {
  auto victim = std::make_unique<rdma::connection>(io.get_executor(),
                                                   rdma::connection_options{.flow_control = false});
  victim->async_resolve(acceptor.local_endpoint(), asio::detached);
  run_until_done(io);
  operation_result received;
  victim->async_receive({}, received.get_handler());
  victim->async_connect(acceptor.local_endpoint(), [&](error_code error) {
    CHECK(error == errc::rejected);
    CHECK(to_text(victim->peer_data()) == "declined");
    victim.reset();
  });
  wait_for_request(io, acceptor).reject(to_bytes("declined"));
  run_until_done(io);
  CHECK(!victim);
  CHECK(received.call_count == 1);
  CHECK(received.error);
}

TEST_CASE_FIXTURE(acceptor_fixture, "destroying a requested connection rejects it") {
  client.async_connect(acceptor.local_endpoint(), connected.get_handler());
  wait_for_request(io, acceptor);
  run_until_done(io);
  check_completed(connected, errc::rejected);
}

/// An acceptor with a backlog of 1, which holds the request of `client`.
struct full_backlog_fixture {
  full_backlog_fixture() {
    pollfd channel{acceptor.native_handle()->channel->fd, POLLIN, 0};
    const auto has_cm_event = [&] { return poll(&channel, 1, 0) == 1; };
    client.async_connect(acceptor.local_endpoint(), connected.get_handler());
    asio::io_context idle_io;
    run_both_until(client_io, idle_io, has_cm_event);
    // The scheduler reads rdma_cm events only while an operation is pending.
    unconnected.async_wait_disconnect(asio::detached);
    run_until(server_io, [&] { return !has_cm_event(); });
  }

  asio::io_context client_io;
  asio::io_context server_io;
  rdma::acceptor acceptor{server_io.get_executor(), make_endpoint(), {}, 1};
  rdma::connection unconnected{server_io.get_executor()};
  rdma::connection client{client_io.get_executor()};
  operation_result connected;
};

TEST_CASE_FIXTURE(full_backlog_fixture, "closing an acceptor rejects its queued requests") {
  acceptor.close();
  run_until_done(client_io);
  check_completed(connected, errc::rejected);
}

TEST_CASE_FIXTURE(full_backlog_fixture, "requests beyond the backlog are rejected") {
  rdma::connection second_client{client_io.get_executor()};
  operation_result rejected;
  second_client.async_connect(acceptor.local_endpoint(), rejected.get_handler());
  run_both_until(client_io, server_io, [&] { return rejected.call_count == 1; });
  CHECK(rejected.error);
  rdma::connection server = wait_for_request(server_io, acceptor);
  server.async_accept(asio::detached);
  run_both_until(client_io, server_io, [&] { return connected.call_count == 1; });
  check_completed(connected);
}

TEST_CASE_FIXTURE(acceptor_fixture, "a connection to a port with no listener is refused") {
  const rdma::endpoint unused_endpoint = acceptor.local_endpoint();
  acceptor.close();
  client.async_connect(unused_endpoint, connected.get_handler());
  run_until_done(io);
  check_completed(connected, errc::refused);
  CHECK(client.failure() == errc::refused);
}

TEST_CASE_FIXTURE(acceptor_fixture, "terminal cancellation aborts a request that has no response") {
  asio::cancellation_signal signal;
  client.async_connect(acceptor.local_endpoint(),
                       asio::bind_cancellation_slot(signal.slot(), connected.get_handler()));
  rdma::connection server = wait_for_request(io, acceptor);
  signal.emit(asio::cancellation_type::terminal);
  run_until_done(io);
  check_completed(connected, asio::error::operation_aborted);
  client = rdma::connection{io.get_executor()};

  // The server detects the cancellation during or just after async_accept.
  operation_result disconnected;
  operation_result accepted;
  server.async_accept(accepted.get_handler());
  server.async_wait_disconnect(disconnected.get_handler());
  run_until_done(io);
  // On iWARP the request is still open, unless the cancellation blocked until it timed out.
  if (server.get_device().is_iwarp()) check_completed(accepted);
  check_completed(disconnected);
  CHECK(server.failure());
}

std::ptrdiff_t count_open_descriptors() {
  return std::distance(std::filesystem::directory_iterator{"/proc/self/fd"}, {});
}

TEST_CASE_FIXTURE(acceptor_fixture,
                  "destroying a context does not wait for the response to its request") {
  const connection_pair first_pair{io};  // Opens the shared channels of the context.
  const std::ptrdiff_t initial_descriptor_count = count_open_descriptors();
  std::optional<rdma::connection> server;
  acceptor.async_next_request(
      [&](error_code /*error*/, rdma::connection request) { server.emplace(std::move(request)); });
  {
    asio::io_context victim;
    auto connection = std::make_shared<rdma::connection>(victim.get_executor());
    connection->async_connect(acceptor.local_endpoint(),
                              [connection](error_code) { FAIL("the handler was invoked"); });
    run_both_until(victim, io, [&] { return server.has_value(); });
  }
  REQUIRE(server);
  operation_result accepted;
  operation_result disconnected;
  server->async_accept(accepted.get_handler());
  server->async_wait_disconnect(disconnected.get_handler());
  run_until_done(io);
  // On iWARP the request is still open, unless the destructor waited until it timed out.
  if (server->get_device().is_iwarp()) check_completed(accepted);
  check_completed(disconnected);

  // A later request destroys the abandoned one.
  const auto deadline = std::chrono::steady_clock::now() + hang_timeout;
  while (count_open_descriptors() > initial_descriptor_count &&
         std::chrono::steady_clock::now() < deadline) {
    const connection_pair later_pair{io};
  }
  CHECK(count_open_descriptors() <= initial_descriptor_count);
}

TEST_CASE_FIXTURE(acceptor_fixture, "rdma-core's rdma_client interoperates with an acceptor") {
  child_process peer{{"rdma_client", "-s", get_test_address(), "-p",
                      std::to_string(acceptor.local_endpoint().port())}};
  rdma::connection server = wait_for_request(io, acceptor);
  const rdma::memory_region memory{server.get_device(), 64};
  std::array<operation_result, 4> results;
  server.async_receive(memory, results[0].get_handler());
  server.async_accept(results[1].get_handler());
  run_until_done(io);
  CHECK(!server.flow_controlled());
  CHECK(results[0].message.size == 16);
  server.async_send(memory.slice(0, 16), results[2].get_handler());
  server.async_wait_disconnect(results[3].get_handler());
  run_until_done(io);
  for (const operation_result& item : results) check_completed(item);
  CHECK(peer.wait() == 0);
}

TEST_CASE_FIXTURE(acceptor_fixture, "a connection interoperates with rdma-core's rdma_server") {
  const rdma::endpoint endpoint = acceptor.local_endpoint();
  acceptor.close();
  child_process peer{
      {"rdma_server", "-s", get_test_address(), "-p", std::to_string(endpoint.port())}};
  // rdma_server does not report when it starts to listen.
  const auto deadline = std::chrono::steady_clock::now() + hang_timeout;
  while (!client.is_connected() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(50ms);
    client = rdma::connection{io.get_executor()};
    client.async_connect(endpoint, asio::detached);
    run_until_done(io);
  }
  REQUIRE(client.is_connected());
  CHECK(!client.flow_controlled());
  const rdma::memory_region memory{client.get_device(), 64};
  operation_result sent;
  operation_result received;
  client.async_receive(memory.slice(16, 48), received.get_handler());
  client.async_send(memory.slice(0, 16), sent.get_handler());
  run_until_done(io);
  check_completed(sent);
  check_completed(received);
  CHECK(received.message.size == 16);
  client.close();  // rdma_server waits for the disconnect to complete.
  CHECK(peer.wait() == 0);
}

}  // namespace
}  // namespace doze::test
