// MPI, a socket and a timer on one thread; then the same wait with plain MPI, for comparison.
//
// Rank 0 reads a number from a TCP connection whenever a timer makes the client send one. It
// passes the number to every other rank, and each replies with its square.
#include <doze/mpi.hpp>

#include <boost/asio.hpp>
#include <chrono>
#include <ctime>
#include <print>
#include <thread>

namespace asio = boost::asio;
namespace mpi = doze::mpi;
using asio::use_awaitable;
using asio::ip::tcp;
using namespace std::chrono_literals;

namespace {

constexpr int rounds = 20;
constexpr auto period = 50ms;

asio::awaitable<void> worker(mpi::communicator world) {
  for (int round = 0; round < rounds; ++round) {
    int number = 0;
    co_await world.async_receive(number, 0, mpi::tag{1}, use_awaitable);
    co_await world.async_send(number * number, 0, mpi::tag{2}, use_awaitable);
  }
}

asio::awaitable<void> run_client(tcp::endpoint server) {
  tcp::socket socket{co_await asio::this_coro::executor};
  asio::steady_timer timer{socket.get_executor()};
  co_await socket.async_connect(server, use_awaitable);
  for (int number = 1; number <= rounds; ++number) {
    timer.expires_after(period);
    co_await timer.async_wait(use_awaitable);
    co_await asio::async_write(socket, asio::buffer(&number, sizeof number), use_awaitable);
  }
}

void rethrow_if_failed(const std::exception_ptr& error) {
  if (error) std::rethrow_exception(error);
}

asio::awaitable<void> run_front_end(mpi::communicator world) {
  tcp::acceptor acceptor{world.get_executor(), {asio::ip::address_v4::loopback(), 0}};
  asio::co_spawn(world.get_executor(), run_client(acceptor.local_endpoint()), rethrow_if_failed);
  tcp::socket socket = co_await acceptor.async_accept(use_awaitable);
  long sum = 0;
  for (int round = 0; round < rounds; ++round) {
    int number = 0;
    co_await asio::async_read(socket, asio::buffer(&number, sizeof number), use_awaitable);
    for (int rank = 1; rank < world.size(); ++rank) {
      co_await world.async_send(number, rank, mpi::tag{1}, use_awaitable);
    }
    for (int rank = 1; rank < world.size(); ++rank) {
      co_await world.async_receive(number, mpi::any_source, mpi::tag{2}, use_awaitable);
      sum += number;
    }
  }
  std::print("the sum of the squares is {}\n", sum);
}

void run_with_plain_mpi(int rank) {
  for (int number = 1; number <= rounds; ++number) {
    if (rank == 0) std::this_thread::sleep_for(period);
    int copy = number;
    MPI_Bcast(&copy, 1, MPI_INT, 0, MPI_COMM_WORLD);
  }
}

/// Returns the CPU time of `work` as a percentage of its wall-clock time.
template <class Work>
double measure_cpu_percent(Work work) {
  MPI_Barrier(MPI_COMM_WORLD);
  const auto start = std::chrono::steady_clock::now();
  const std::clock_t start_cpu_time = std::clock();
  work();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return 100.0 * static_cast<double>(std::clock() - start_cpu_time) / CLOCKS_PER_SEC /
         elapsed.count();
}

}  // namespace

int main(int argc, char** argv) try {
  const mpi::environment env{argc, argv};
  asio::io_context io;
  const mpi::communicator world{io.get_executor(), MPI_COMM_WORLD};

  asio::co_spawn(io, world.rank() == 0 ? run_front_end(world) : worker(world), rethrow_if_failed);
  const double doze_percent = measure_cpu_percent([&] { io.run(); });
  const double plain_percent = measure_cpu_percent([&] { run_with_plain_mpi(world.rank()); });
  std::print("rank {}: doze used {:5.2f} % of a core, plain MPI {:6.2f} %\n", world.rank(),
             doze_percent, plain_percent);
} catch (const std::exception& error) {
  std::print(stderr, "{}\n", error.what());
  return 1;
}
