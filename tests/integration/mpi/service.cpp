// The size limits of a dispatcher and its workers.
#include <doze/mpi/service.hpp>

#include "fixture.hpp"

namespace doze::test {
namespace {

/// Parses `job` as N and replies with N bytes. If N < 0, throws a message of -N bytes.
asio::awaitable<std::string> make_reply(std::string job) {
  const int count = std::stoi(job);
  if (count < 0) throw std::runtime_error{std::string(static_cast<std::size_t>(-count), 'e')};
  co_return std::string(static_cast<std::size_t>(count), 'r');
}

struct service_fixture : mpi_fixture {
  using result = std::tuple<error_code, std::string>;

  /// Returns the results on rank 0. The limits are the `most_bytes` of each side.
  std::vector<result> run_jobs(std::size_t dispatcher_limit, std::size_t worker_limit,
                               std::vector<std::string> jobs) {
    std::vector<result> results;
    if (rank != 0) {
      run_until_done(io, mpi::serve(world, 0, make_reply, {.most_bytes = worker_limit}));
      return results;
    }
    mpi::dispatcher dispatcher{world, {.most_bytes = dispatcher_limit}};
    spawn_task(io, dispatcher.run());
    run_coroutine([&]() -> task {
      for (const std::string& job : jobs)
        results.push_back(co_await dispatcher.async_call(job, use_tuple));
      dispatcher.stop();
    });
    return results;
  }
};

}  // namespace

TEST_SUITE_BEGIN("2");

TEST_CASE_FIXTURE(service_fixture, "a job or reply above most_bytes fails only its own call") {
  const std::vector<result> actual = run_jobs(8, 4, {"00001", "000000001", "9", "-20", "8"});
  const result too_large{mpi::error::message_too_large, ""};
  const std::vector<result> expected{too_large,
                                     too_large,
                                     too_large,
                                     {mpi::error::job_failed, "eeee"},
                                     {error_code{}, "rrrrrrrr"}};
  if (rank == 0) CHECK(actual == expected);
}

TEST_CASE_FIXTURE(service_fixture, "most_bytes = SIZE_MAX rejects nothing") {
  const std::vector<result> actual = run_jobs(SIZE_MAX, SIZE_MAX, {"3"});
  if (rank == 0) CHECK(actual.at(0) == result{error_code{}, "rrr"});
}

}  // namespace doze::test
