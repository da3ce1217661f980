// An MPI service: rank 0 accepts HTTP requests, and the other ranks run the jobs.
//
//   mpirun -n 4 doze_daemon [PORT [ADDRESS]]       by default 8080 on 127.0.0.1; port 0 selects a
//   free one curl -d 1000000 localhost:8080/primes          the header Deadline-Ms sets a deadline
//   curl localhost:8080/metrics
//
// SIGTERM to any rank stops all ranks, after the accepted jobs have completed.
#include <doze/mpi.hpp>
#include <doze/mpi/service.hpp>

#include <boost/asio/signal_set.hpp>
#include <boost/asio/thread_pool.hpp>
#include <print>

#include "http_server.hpp"
#include "primes.hpp"

namespace service {
namespace {

namespace mpi = doze::mpi;

http::status get_http_status(doze::error_code error) {
  if (error == asio::error::operation_aborted) return http::status::gateway_timeout;
  if (error == mpi::error::job_failed) return http::status::bad_request;
  if (error == mpi::error::overloaded || error == mpi::error::stopping)
    return http::status::service_unavailable;
  return error ? http::status::internal_server_error : http::status::ok;
}

asio::awaitable<response> handle_request(mpi::dispatcher& dispatcher, request& http_request) {
  if (http_request.method() == http::verb::get && http_request.target() == "/metrics") {
    co_return make_text_response(
        http::status::ok, to_prometheus(doze::get_counters(dispatcher.get_executor())) +
                              "service_jobs " + std::to_string(dispatcher.outstanding()) + '\n');
  }
  if (http_request.method() != http::verb::post || http_request.target() != "/primes") {
    co_return make_text_response(http::status::not_found, "use POST /primes or GET /metrics\n");
  }
  std::chrono::milliseconds deadline{30'000};
  try {
    if (const std::string header{http_request["Deadline-Ms"]}; !header.empty()) {
      deadline = std::chrono::milliseconds{parse_number(header, "Deadline-Ms", 3'600'000)};
    }
  } catch (const std::invalid_argument& error) {
    co_return make_text_response(http::status::bad_request, std::string{error.what()} + '\n');
  }
  auto [error, reply] = co_await dispatcher.async_call(std::move(http_request.body()),
                                                       doze::cancel_after(deadline, use_tuple));
  if (error == asio::error::operation_aborted) reply = "the deadline passed";
  if (error) reply = (reply.empty() ? error.message() : reply) + '\n';
  co_return make_text_response(get_http_status(error), std::move(reply));
}

/// Runs the task, and calls `on_signal` if a signal arrives before it completes.
void run_task(asio::io_context& io, asio::signal_set& signals, asio::awaitable<void> task,
              std::function<void()> on_signal) {
  bool is_running = true;
  signals.async_wait([&](doze::error_code error, int /*signal*/) {
    if (!error && is_running) on_signal();
  });
  asio::co_spawn(io, std::move(task), [&](const std::exception_ptr& error) {
    is_running = false;
    signals.cancel();
    if (error) std::rethrow_exception(error);
  });
  io.run();
}

void run_front_end(asio::io_context& io, asio::signal_set& signals, const mpi::communicator& world,
                   const asio::ip::tcp::endpoint& address) {
  mpi::dispatcher dispatcher{world};
  http_server server{io.get_executor(), address, [&](request& http_request) {
                       return handle_request(dispatcher, http_request);
                     }};
  std::print("listening on port {}\n", server.get_port());
  std::fflush(stdout);
  run_task(io, signals, dispatcher.run([&] { server.stop(); }), [&] { dispatcher.stop(); });
}

void run_worker(asio::io_context& io, asio::signal_set& signals, const mpi::communicator& world) {
  asio::thread_pool pool{1};  // This thread runs the jobs, and never calls MPI.
  const auto compute = [](std::string job) -> asio::awaitable<std::string> {
    co_return count_primes(job);
  };
  const auto work = [&](std::string job) {
    return asio::co_spawn(pool, compute(std::move(job)), asio::use_awaitable);
  };
  run_task(io, signals, mpi::serve(world, 0, work), [&] { mpi::request_stop(world, 0); });
}

}  // namespace
}  // namespace service

int main(int argc, char** argv) try {
  namespace asio = boost::asio;
  const auto port =
      static_cast<std::uint16_t>(argc > 1 ? service::parse_number(argv[1], "PORT", 65535) : 8080);
  const asio::ip::tcp::endpoint address{asio::ip::make_address(argc > 2 ? argv[2] : "127.0.0.1"),
                                        port};
  asio::io_context io;
  // It outlives MPI, so that a late signal cannot kill a rank that is finalizing.
  asio::signal_set signals{io, SIGTERM, SIGINT};
  const doze::mpi::environment env{argc, argv};
  const doze::mpi::communicator world{io.get_executor(), MPI_COMM_WORLD};
  // std::println can write the newline separately, and MPICH leaves stdout unbuffered.
  std::print("rank {} is process {}\n", world.rank(), getpid());
  std::fflush(stdout);
  world.rank() == 0 ? service::run_front_end(io, signals, world, address)
                    : service::run_worker(io, signals, world);
} catch (const std::exception& error) {
  std::print(stderr, "{}\n", error.what());
  return 1;
}
