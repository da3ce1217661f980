// A program that is compiled without Asio's deprecated and Networking TS interfaces. It checks that
// run() waits for a pending operation across a sleep, and returns when none is pending.

#include <doze/mpi.hpp>
#include <doze/mpi/service.hpp>

#include <boost/asio/bind_executor.hpp>
#include <boost/asio/steady_timer.hpp>
#include <cstdio>

int main(int argc, char** argv) {
  namespace asio = boost::asio;
  namespace mpi = doze::mpi;
  using namespace std::chrono_literals;

  const mpi::environment env{argc, argv};
  asio::io_context io;
  const mpi::communicator world{io.get_executor(), MPI_COMM_WORLD};
  int value = 0;
  int success_count = 0;
  const auto count_success = [&](doze::error_code error, auto&&...) {
    if (!error) ++success_count;
  };
  asio::steady_timer timer{io};
  if (world.rank() == 0) {
    world.async_receive(value, 1, mpi::tag{0}, count_success);
  } else {
    timer.expires_after(50ms);
    timer.async_wait([&](doze::error_code) {
      value = 42;
      world.async_send(
          value, 0, mpi::tag{0},
          doze::cancel_after(1h, asio::bind_executor(asio::make_strand(io), count_success)));
    });
  }
  io.run();
  if (value != 42 || success_count != 1) return 1;
  std::puts("transfer completed");
}
