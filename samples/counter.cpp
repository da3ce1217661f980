// A shared counter in a passive-target window. Every rank takes ticket numbers by incrementing it
// in rank 0's memory, while rank 0 also serves its value over TCP. Each rank has one thread.
#include <doze/mpi.hpp>

#include <boost/asio.hpp>
#include <print>
#include <string>

namespace asio = boost::asio;
namespace mpi = doze::mpi;
using asio::use_awaitable;
using asio::ip::tcp;

namespace {

constexpr long tickets_per_rank = 1000;

asio::awaitable<void> serve_count(tcp::acceptor& acceptor, mpi::window<long> counter) {
  for (;;) {
    tcp::socket socket = co_await acceptor.async_accept(use_awaitable);
    const long count = co_await counter.async_fetch_and_op(0, 0, 0, MPI_NO_OP, use_awaitable);
    const std::string text = std::to_string(count);
    co_await asio::async_write(socket, asio::buffer(text), asio::as_tuple(use_awaitable));
  }
}

asio::awaitable<std::string> query_count(tcp::endpoint server) {
  tcp::socket socket{co_await asio::this_coro::executor};
  co_await socket.async_connect(server, use_awaitable);
  std::string text;
  co_await asio::async_read(socket, asio::dynamic_buffer(text), asio::as_tuple(use_awaitable));
  co_return text;
}

asio::awaitable<void> take_tickets(mpi::communicator world, tcp::acceptor& acceptor) {
  const mpi::progress_guard guard{world.get_executor()};
  const auto counter =
      co_await mpi::window<long>::async_allocate(world, world.rank() == 0 ? 1 : 0, use_awaitable);
  if (world.rank() == 0) {
    acceptor = {world.get_executor(), {asio::ip::address_v4::loopback(), 0}};
    asio::co_spawn(world.get_executor(), serve_count(acceptor, counter), asio::detached);
  }

  long sum = 0;
  for (long i = 0; i < tickets_per_rank; ++i)
    sum += co_await counter.async_fetch_and_op(1, 0, 0, MPI_SUM, use_awaitable);
  co_await world.async_allreduce(mpi::in_place, sum, MPI_SUM, use_awaitable);

  const long total = tickets_per_rank * world.size();
  if (sum != total * (total - 1) / 2) throw std::runtime_error("a ticket number was taken twice");
  if (world.rank() == 0) {
    const std::string count = co_await query_count(acceptor.local_endpoint());
    std::print("the TCP server reports that all {} tickets were taken\n", count);
    acceptor.close();
  }
  co_await counter.async_free(use_awaitable);
}

}  // namespace

int main(int argc, char** argv) try {
  const mpi::environment env{argc, argv};
  asio::io_context io;
  tcp::acceptor acceptor{io};
  asio::co_spawn(io, take_tickets({io.get_executor(), MPI_COMM_WORLD}, acceptor),
                 [](const std::exception_ptr& error) {
                   if (error) std::rethrow_exception(error);
                 });
  io.run();
} catch (const std::exception& error) {
  std::print(stderr, "{}\n", error.what());
  return 1;
}
