// Asio's requirements, for every RDMA operation.
#include <list>

#include "rdma/fixture.hpp"

namespace doze::test {
namespace {

/// Runs the peer's operations on another thread. check_conformance() runs the context between
/// creating and initiating a lazy operation, and expects it to have no work at that point.
class remote_peer {
 public:
  remote_peer() = default;
  remote_peer(const remote_peer&) = delete;
  remote_peer& operator=(const remote_peer&) = delete;
  ~remote_peer() {
    io.stop();
    thread_.join();
  }

  rdma::connection& add_connection(rdma::connection connection) {
    const std::lock_guard lock{mutex_};
    return connections_.emplace_back(std::move(connection));
  }

  /// Accepts all further requests.
  void accept_all() {
    acceptor.async_next_request([this](error_code error, rdma::connection request) {
      CHECK_MESSAGE(!error, error.message());
      add_connection(std::move(request)).async_accept(move_only_handler{[] {}});
      accept_all();
    });
  }

  /// Sends a request to an acceptor.
  rdma::connection& connect_to(const rdma::acceptor& target) {
    rdma::connection& client = add_connection(rdma::connection{io.get_executor(), small_options});
    client.async_connect(target.local_endpoint(), asio::detached);
    return client;
  }

  static constexpr rdma::connection_options small_options{
      .send_depth = 4, .receive_depth = 4, .staging_slot_size = 64};

  asio::io_context io;
  rdma::acceptor acceptor{io.get_executor(), make_endpoint(), small_options};

 private:
  std::mutex mutex_;
  std::list<rdma::connection> connections_;
  asio::executor_work_guard<asio::io_context::executor_type> work_{io.get_executor()};
  std::thread thread_{[this] { io.run(); }};
};

struct conformance_fixture {
  rdma::connection& create_connection() {
    return connections.emplace_back(io.get_executor(), remote_peer::small_options);
  }

  /// One call of check_conformance() initiates at most this many operations.
  static constexpr int max_operation_count = 16;

  /// Returns `count` pairs of a local connection and its remote client.
  std::vector<std::pair<rdma::connection*, rdma::connection*>> prepare_connections(
      int count, bool should_accept) {
    std::vector<std::pair<rdma::connection*, rdma::connection*>> pairs;
    for (; count > 0; --count) {
      rdma::connection& client = remote.connect_to(acceptor);
      pairs.emplace_back(&connections.emplace_back(wait_for_request(io, acceptor)), &client);
      if (should_accept) connections.back().async_accept(asio::detached);
      run_until_done(io);
    }
    return pairs;
  }

  remote_peer remote;
  asio::io_context io;
  rdma::acceptor acceptor{io.get_executor(), make_endpoint(), remote_peer::small_options};
  std::list<rdma::connection> connections;
  std::size_t next_index = 0;
};

#define DOZE_TOKEN std::forward<decltype(token)>(token)

TEST_CASE_FIXTURE(conformance_fixture, "conformance: send and receive") {
  const auto pair = prepare_connections(1, true).front();
  const rdma::memory_region memory{get_test_device(), 16};
  check_conformance(io, [&](auto&& token) {
    pair.second->async_receive(memory.slice(0, 8), asio::detached);
    return pair.first->async_send(memory.slice(8, 8), DOZE_TOKEN);
  });
  check_conformance(io, [&](auto&& token) {
    pair.second->async_send(memory.slice(0, 8), asio::detached);
    return pair.first->async_receive(memory.slice(8, 8), DOZE_TOKEN);
  });
  if (!get_test_device().supports_immediate_data()) return;
  const rdma::memory_region target{get_test_device(), 16, all_remote_access};
  check_conformance(io, [&](auto&& token) {
    pair.second->async_receive({}, asio::detached);
    return pair.first->async_write_with_immediate(memory, target.remote(), 1, DOZE_TOKEN);
  });
}

TEST_CASE_FIXTURE(connected_fixture, "conformance: one-sided operations") {
  const rdma::remote_buffer target = remote_region.remote();
  check_conformance(
      io, [&](auto&& token) { return client.async_write(local_region, target, DOZE_TOKEN); });
  check_conformance(
      io, [&](auto&& token) { return client.async_read(local_region, target, DOZE_TOKEN); });
  if (!device.supports_atomics()) return;
  check_conformance(
      io, [&](auto&& token) { return client.async_fetch_and_add(target, 1, DOZE_TOKEN); });
  check_conformance(
      io, [&](auto&& token) { return client.async_compare_and_swap(target, 1, 2, DOZE_TOKEN); });
}

TEST_CASE_FIXTURE(conformance_fixture, "conformance: resolve and connect") {
  remote.accept_all();
  const rdma::endpoint peer = remote.acceptor.local_endpoint();
  check_conformance(
      io, [&](auto&& token) { return create_connection().async_resolve(peer, DOZE_TOKEN); });
  check_conformance(
      io, [&](auto&& token) { return create_connection().async_connect(peer, DOZE_TOKEN); });
}

TEST_CASE_FIXTURE(conformance_fixture, "conformance: next request") {
  check_conformance(io, [&](auto&& token) {
    remote.connect_to(acceptor);
    return acceptor.async_next_request(DOZE_TOKEN);
  });
}

TEST_CASE_FIXTURE(conformance_fixture, "conformance: accept, and then disconnect") {
  const auto pairs = prepare_connections(max_operation_count, false);
  check_conformance(
      io, [&](auto&& token) { return pairs.at(next_index++).first->async_accept(DOZE_TOKEN); });
  next_index = 0;
  check_conformance(
      io, [&](auto&& token) { return pairs.at(next_index++).first->async_disconnect(DOZE_TOKEN); });
}

TEST_CASE_FIXTURE(conformance_fixture, "conformance: wait for disconnect") {
  const auto pairs = prepare_connections(max_operation_count, true);
  check_conformance(io, [&](auto&& token) {
    pairs.at(next_index).second->async_disconnect(asio::detached);
    return pairs.at(next_index++).first->async_wait_disconnect(DOZE_TOKEN);
  });
}

TEST_CASE("conformance: poll, and device events") {
  asio::io_context io;
  ibv_context* context = get_test_device().native_handle();
  const rdma::completion_channel channel{io.get_executor(), context};
  rdma::completion_queue queue{channel, 16};
  completion_generator generator{queue.native_handle()};
  std::array<ibv_wc, 1> entry{};
  check_conformance(io, [&](auto&& token) {
    generator.add_entries();
    return queue.async_poll(entry, DOZE_TOKEN);
  });

  rdma::event_monitor monitor{io.get_executor(), context};
  std::list<rdma::completion_queue> queues;
  std::list<completion_generator> generators;
  check_conformance(io, [&](auto&& token) {
    ibv_cq* small_queue = queues.emplace_back(channel, 1).native_handle();
    generators.emplace_back(small_queue).overrun_queue(small_queue->cqe);
    return monitor.async_wait(DOZE_TOKEN);
  });
}

#undef DOZE_TOKEN

}  // namespace
}  // namespace doze::test
