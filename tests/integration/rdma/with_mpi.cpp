// MPI, RDMA, a socket and a timer on one thread in each of two ranks.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doze/mpi.hpp>

#include "rdma/fixture.hpp"

namespace doze::test {
namespace {

using asio::use_awaitable;

/// Rank 0 keeps every activity running until each has completed min_round_count rounds.
struct shared_thread_fixture {
  static constexpr int min_round_count = 50;

  [[nodiscard]] bool is_finished() const {
    return std::min({mpi_round_count, rdma_round_count, echo_count}) >= min_round_count;
  }

  asio::awaitable<void> connect() {
    int port = 0;
    if (is_leader) {
      rdma::acceptor acceptor{io.get_executor(), make_endpoint()};
      port = acceptor.local_endpoint().port();
      co_await world.async_send(port, peer, mpi::tag{0}, use_awaitable);
      connection = co_await acceptor.async_next_request(use_awaitable);
      co_await connection.async_accept(use_awaitable);
    } else {
      co_await world.async_receive(port, peer, mpi::tag{0}, use_awaitable);
      co_await connection.async_connect(make_endpoint(static_cast<unsigned short>(port)),
                                        use_awaitable);
    }
  }

  asio::awaitable<void> run_mpi_ping_pong() {
    for (int is_last = 0; is_last == 0; ++mpi_round_count) {
      is_last = is_finished() ? 1 : 0;
      if (is_leader) co_await world.async_send(is_last, peer, mpi::tag{1}, use_awaitable);
      co_await world.async_receive(is_last, peer, mpi::tag{1}, use_awaitable);
      if (!is_leader) co_await world.async_send(is_last, peer, mpi::tag{1}, use_awaitable);
    }
  }

  asio::awaitable<void> run_rdma_ping_pong() {
    co_await connect();
    const rdma::memory_region region{connection.get_device(), 1};
    for (std::byte& is_last = region.bytes()[0]; is_last == std::byte{0}; ++rdma_round_count) {
      is_last = is_finished() ? std::byte{1} : std::byte{0};
      if (is_leader) co_await connection.async_send(region, use_awaitable);
      co_await connection.async_receive(region, use_awaitable);
      if (!is_leader) co_await connection.async_send(region, use_awaitable);
    }
    if (is_leader) {
      co_await connection.async_wait_disconnect(use_awaitable);
    } else {
      co_await connection.async_disconnect(use_awaitable);
    }
  }

  asio::awaitable<void> run_socket_echo() {
    asio::local::stream_protocol::socket left{io};
    asio::local::stream_protocol::socket right{io};
    asio::local::connect_pair(left, right);
    for (std::array<char, 1> byte{}; echo_count < min_round_count; ++echo_count) {
      co_await async_sleep(1ms);
      co_await left.async_write_some(asio::buffer(byte), use_awaitable);
      co_await right.async_read_some(asio::buffer(byte), use_awaitable);
    }
  }

  asio::io_context io;
  mpi::communicator world{io.get_executor(), MPI_COMM_WORLD};
  rdma::connection connection{io.get_executor()};
  bool is_leader = world.rank() == 0;
  int peer = 1 - world.rank();
  int mpi_round_count = 0;
  int rdma_round_count = 0;
  int echo_count = 0;
};

TEST_CASE_FIXTURE(shared_thread_fixture, "MPI, RDMA, sockets and timers share a thread") {
  REQUIRE(world.size() == 2);
  spawn_task(io, run_mpi_ping_pong());
  spawn_task(io, run_rdma_ping_pong());
  spawn_task(io, run_socket_echo());
  run_until_done(io);
  CHECK(is_finished());
}

}  // namespace
}  // namespace doze::test

int main(int argc, char** argv) {
  const doze::mpi::environment env{argc, argv};
  return doctest::Context{argc, argv}.run();
}
