// The fixture and helper functions of the tests that use doze::mpi.
#pragma once

#include <doze/mpi.hpp>

#include <cstdio>
#include <numeric>
#include <thread>
#include <vector>

#include "support/asio_helpers.hpp"
#include "support/counting_allocator.hpp"
#include "support/shared_counters.hpp"

namespace doze::test {

using asio::deferred;
using asio::use_awaitable;
using mpi::tag;
using task = asio::awaitable<void>;
inline constexpr auto use_tuple = asio::as_tuple(asio::use_awaitable);

/// Disables the fallback timeout and timer polling, so a lost notification causes a hang.
inline constexpr wait_policy no_timer{.longest_sleep = wait_policy::never};
/// Allows timer polling, but a lost notification still causes a hang.
inline constexpr wait_policy no_fallback_timeout{.longest_sleep = 1h};

/// A duplicate of MPI_COMM_WORLD, which isolates a test case from the messages of the others.
struct scoped_comm {
  scoped_comm() { MPI_Comm_dup(MPI_COMM_WORLD, &native_comm); }
  scoped_comm(const scoped_comm&) = delete;
  ~scoped_comm() {
    wait_at_barrier();
    MPI_Comm_free(&native_comm);
  }

  MPI_Comm native_comm = MPI_COMM_NULL;
};

/// A file name that is equal on all ranks. The constructor and the destructor are collective.
struct temporary_path {
  temporary_path() {
    int root_pid = getpid();
    MPI_Bcast(&root_pid, 1, MPI_INT, 0, MPI_COMM_WORLD);
    name = P_tmpdir "/doze-test-" + std::to_string(root_pid);
  }
  temporary_path(const temporary_path&) = delete;
  ~temporary_path() {
    wait_at_barrier();
    static_cast<void>(std::remove(name.c_str()));
    wait_at_barrier();
  }

  std::string name;
};

struct mpi_fixture : scoped_comm {
  mpi_fixture() { wait_at_barrier(); }

  [[nodiscard]] counters get_stats() { return get_counters(io.get_executor()); }
  void set_policy(const wait_policy& policy) { set_wait_policy(io.get_executor(), policy); }

  /// Runs a coroutine lambda to completion, and keeps its captures alive until then.
  template <class Body>
  void run_coroutine(Body body) {
    run_until_done(io, body());
  }

  asio::io_context io;
  mpi::communicator world{io.get_executor(), native_comm};
  int rank = world.rank();
  int peer = 1 - rank;  ///< Valid in a job of two ranks.
};

inline int get_env_int(const char* name, int default_value) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return text != nullptr ? std::stoi(text) : default_value;
}

/// Returns `count` consecutive integers, starting at `first`.
inline std::vector<int> make_sequence(std::size_t count, int first = 0) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

/// Runs a deferred operation to completion, and returns its error code.
template <class Operation>
error_code run_for_error(asio::io_context& io, Operation operation) {
  error_code result = asio::error::would_block;
  std::move(operation)([&](error_code error, auto&&...) { result = error; });
  run_until_done(io);
  return result;
}

/// Runs a deferred operation that must succeed, and returns its result.
template <class Result, class Operation>
Result run_for_result(asio::io_context& io, Operation operation) {
  Result result{};
  std::move(operation)([&](error_code error, Result value) {
    CHECK_MESSAGE(!error, error.message());
    result = std::move(value);
  });
  run_until_done(io);
  return result;
}

inline constexpr auto expect_success = [](error_code error, auto&&...) { CHECK(!error); };

}  // namespace doze::test
