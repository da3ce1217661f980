// The error messages and the cancellation of dispatcher::async_call.
#include <doze/mpi/service.hpp>

#include "expect_error.hpp"

namespace doze::test {
namespace {

asio::awaitable<std::string> run_test_job(std::string job) {
  if (job == "!") throw std::runtime_error{"bad"};
  co_return job + job;
}

}  // namespace

TEST_CASE_FIXTURE(api_fixture, "an invalid argument of a service is named with its value") {
  using enum mpi::error;
  CHECK_THROWS_WITH_AS(mpi::dispatcher(world, {.jobs_per_worker = 0}),
                       "dispatcher: jobs_per_worker 0 is outside the range 1 to 32767",
                       std::invalid_argument);
  CHECK_THROWS_WITH_AS(mpi::dispatcher({io.get_executor(), MPI_COMM_SELF}),
                       "dispatcher: comm has size 1, and needs at least 2 ranks",
                       std::invalid_argument);
  check_throws([&] { mpi::request_stop(world, 5); }, invalid_rank,
               "request_stop: dispatcher_rank 5 is outside the communicator (size 2)");
  if (rank == 1) return run_until_done(io, mpi::serve(world, 0, run_test_job));

  mpi::dispatcher dispatcher{world, {.jobs_per_worker = 2, .most_bytes = 4}};
  const auto check_call = [&](const char* job, mpi::error code, const char* message) {
    dispatcher.async_call(job,
                          expect_error(code, std::string{"dispatcher::async_call: "} + message));
  };
  check_call("12345", message_too_large, "job (5 bytes) exceeds most_bytes (4)");
  check_call("123", message_too_large, "the reply of worker 1 exceeds most_bytes (4)");
  check_call("!", job_failed, "job threw an exception on worker 1");
  check_call("1", overloaded, "with jobs_per_worker 2, all workers are busy");
  dispatcher.stop();
  check_call("1", stopping, "the service is stopping");
  spawn_task(io, dispatcher.run());
  run_expected_errors();
}

TEST_CASE_FIXTURE(api_fixture, "total cancellation does not abort a call whose job has been sent") {
  if (rank == 1) return run_until_done(io, mpi::serve(world, 0, run_test_job));

  using call_result = std::pair<error_code, std::string>;
  mpi::dispatcher dispatcher{world};
  const auto call_and_cancel = [&](asio::cancellation_type type, call_result& result) {
    asio::cancellation_signal signal;
    dispatcher.async_call(
        "a", asio::bind_cancellation_slot(signal.slot(), [&](error_code error, std::string reply) {
          result = {error, std::move(reply)};
        }));
    signal.emit(type);
  };
  call_result after_total;
  call_result after_partial;
  call_and_cancel(asio::cancellation_type::total, after_total);
  call_and_cancel(asio::cancellation_type::partial, after_partial);
  dispatcher.stop();
  run_until_done(io, dispatcher.run());
  CHECK(after_total == call_result{{}, "aa"});
  CHECK(after_partial == call_result{asio::error::operation_aborted, ""});
}

}  // namespace doze::test
