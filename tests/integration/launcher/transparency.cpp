// Behavior that the launcher must not change: results, errors, threads and child processes.
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <fstream>
#include <random>

#include "fixture.hpp"

namespace raw_mpi {
namespace {

void print_hash(const char* name, const std::vector<double>& values) {
  std::uint64_t hash = 0;
  for (const double value : values) hash = hash * 1000003 + std::bit_cast<std::uint64_t>(value);
  print_on_root("result of %s: %016llx\n", name, static_cast<unsigned long long>(hash));
}

int error_count = 0;
void count_error(MPI_Comm* /*comm*/, int* /*code*/, ...) { ++error_count; }

}  // namespace

// check-results compares the lines that start with "result" with those of a run without doze.
TEST_SUITE_BEGIN("results");

TEST_CASE_FIXTURE(world_fixture, "reductions of ill-conditioned numbers are bitwise reproducible") {
  MPI_Op non_associative_op = MPI_OP_NULL;
  MPI_Op_create(
      [](void* in, void* out, int* count, MPI_Datatype*) {
        for (int i = 0; i < *count; ++i) {
          static_cast<double*>(out)[i] += static_cast<double*>(in)[i] / 3;
        }
      },
      0, &non_associative_op);
  std::mt19937 random{static_cast<unsigned>(rank)};
  for (const int count : {1, 100, 50000}) {
    std::vector<double> operands(static_cast<std::size_t>(count));
    for (double& operand : operands)
      operand = std::ldexp(std::normal_distribution{}(random), static_cast<int>(random() % 60));
    for (MPI_Op op : {MPI_SUM, non_associative_op}) {
      std::vector<double> results = operands;
      if (rank == 1) std::this_thread::sleep_for(3ms);
      MPI_Allreduce(MPI_IN_PLACE, results.data(), count, MPI_DOUBLE, op, world);
      CHECK(results != operands);
      print_hash("allreduce", results);
      MPI_Reduce(operands.data(), results.data(), count, MPI_DOUBLE, op, 0, world);
      print_hash("reduce", results);
    }
  }
  MPI_Op_free(&non_associative_op);
}

TEST_CASE_FIXTURE(world_fixture, "each error reaches the application's error handler once") {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_get_errhandler(world, &handler);
  CHECK(handler == MPI_ERRORS_ARE_FATAL);
  MPI_Comm_dup(world, &comm);
  MPI_Comm_create_errhandler(count_error, &handler);
  MPI_Comm_set_errhandler(comm, handler);
  std::array<int, 4> data{};
  const auto print_error = [](const char* name, int code) {
    MPI_Error_class(code, &code);
    print_on_root("result of %s: class %d, handled %d\n", name, code, error_count);
  };
  if (rank == 1) std::this_thread::sleep_for(10ms);
  if (rank == 1) MPI_Send(data.data(), 4, MPI_INT, 0, 9, comm);
  if (rank == 0) {
    MPI_Status status{};
    status.MPI_ERROR = 12345;
    print_error("a truncated receive",
                MPI_Recv(data.data(), 1, MPI_INT, 1, MPI_ANY_TAG, comm, &status));
    print_on_root("result: source %d, tag %d, error %d\n", status.MPI_SOURCE, status.MPI_TAG,
                  status.MPI_ERROR);
    print_error("an invalid rank", MPI_Send(data.data(), 1, MPI_INT, 1 << 20, 0, comm));
    print_error("an invalid count", MPI_Recv(data.data(), -1, MPI_INT, 1, 0, comm, &status));
    print_error("an invalid datatype", MPI_Send(data.data(), 1, MPI_DATATYPE_NULL, 1, 0, comm));
    print_error("an invalid tag", MPI_Probe(1, -77, comm, &status));
    CHECK(error_count == 5);
  }
  MPI_Errhandler_free(&handler);
  MPI_Comm_free(&comm);
}

TEST_SUITE_BEGIN("threads");

TEST_CASE_FIXTURE(world_fixture, "several blocked threads each wake for their own message") {
  if (rank == 1) {
    for (int tag = 3, reply = 0; tag >= 0; --tag) {
      std::this_thread::sleep_for(150ms);
      MPI_Send(&tag, 1, MPI_INT, 0, tag, world);
      MPI_Recv(&reply, 1, MPI_INT, 0, tag, world, MPI_STATUS_IGNORE);
    }
  }
  if (rank != 0) return;
  std::atomic<int> woken_count = 0;
  int unmatched_value = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(&unmatched_value, 1, MPI_INT, 1, 99, world, &request);
  std::vector<std::jthread> threads;
  for (int tag = 0; tag < 4; ++tag) {
    threads.emplace_back([&, tag] {
      int value = -1;
      MPI_Probe(1, tag, world, MPI_STATUS_IGNORE);
      MPI_Recv(&value, 1, MPI_INT, 1, tag, world, MPI_STATUS_IGNORE);
      CHECK((value == tag && woken_count++ == 3 - tag));
      MPI_Send(&value, 1, MPI_INT, 1, tag, world);
    });
  }
  threads.emplace_back([handle = request]() mutable {
    std::this_thread::sleep_for(200ms);
    MPI_Cancel(&handle);
  });
  MPI_Status status{};
  MPI_Wait(&request, &status);
  int cancelled = 0;
  MPI_Test_cancelled(&status, &cancelled);
  CHECK(cancelled != 0);
  threads.clear();
  CHECK(woken_count == 4);
}

TEST_CASE_FIXTURE(world_fixture, "threads exchange messages of all sizes, and reduce") {
  std::array<MPI_Comm, 3> comms{};
  for (MPI_Comm& operand : comms) MPI_Comm_dup(world, &operand);
  std::vector<std::jthread> threads;
  for (std::size_t i = 0; i < comms.size(); ++i) {
    threads.emplace_back([&, i] {
      std::minstd_rand random{i + 1};
      for (int round = 0; round < 60; ++round) {
        const int count = random() % 8 == 0 ? 50000 : 1;
        const auto delay = std::chrono::microseconds{random() % 3000};
        if (round % 2 == rank) std::this_thread::sleep_for(delay);
        int_vector data = make_sequence(count, round + rank);
        MPI_Sendrecv_replace(data.data(), count, MPI_INT, 1 - rank, 0, 1 - rank, 0, comms[i],
                             MPI_STATUS_IGNORE);
        MPI_Allreduce(MPI_IN_PLACE, data.data(), 1, MPI_INT, MPI_SUM, comms[i]);
        CHECK(data[0] == 2 * round + 1);
      }
    });
  }
  threads.clear();
  for (MPI_Comm& operand : comms) MPI_Comm_free(&operand);
}

TEST_SUITE_BEGIN("oversubscribed");

TEST_CASE_FIXTURE(world_fixture,
                  "an oversubscribed ring completes with blocking calls and with MPI_Test loops") {
  for (const bool uses_test_loop : {false, true}) {
    int token = rank;
    for (int step = 0; step < 50 * size; ++step) {
      const int sent = token;
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Irecv(&token, 1, MPI_INT, (rank + size - 1) % size, 0, world, &request);
      MPI_Send(&sent, 1, MPI_INT, (rank + 1) % size, 0, world);
      for (int is_complete = 0; uses_test_loop && is_complete == 0;)
        MPI_Test(&request, &is_complete, MPI_STATUS_IGNORE);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    CHECK(token == rank);
  }
}

TEST_SUITE_BEGIN("stall");

// Run with --stall-report. Rank 1 sends only after it has read the report of rank 0.
TEST_CASE_FIXTURE(world_fixture, "the stall report names a blocked receive") {
  const int saved_stderr = dup(STDERR_FILENO);
  const int report_fd = memfd_create("stall-report", 0);
  std::array<int, 2> report_location{getpid(), report_fd};
  MPI_Bcast(report_location.data(), 2, MPI_INT, 0, world);
  if (rank == 0) {
    dup2(report_fd, STDERR_FILENO);
    MPI_Recv(nullptr, 0, MPI_INT, 1, 5, world, MPI_STATUS_IGNORE);
    dup2(saved_stderr, STDERR_FILENO);
  } else {
    const std::string path =
        "/proc/" + std::to_string(report_location[0]) + "/fd/" + std::to_string(report_location[1]);
    std::string report;
    doze::test::wait_until([&] {
      std::getline(std::ifstream{path}, report, '\0');
      return report.contains("tag 5");
    });
    std::puts(report.c_str());
    MPI_Send(nullptr, 0, MPI_INT, 0, 5, world);
  }
  close(report_fd);
  close(saved_stderr);
}

TEST_SUITE_BEGIN("child");

TEST_CASE("a child process runs without doze") {
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  CHECK(std::system("! grep -q libdoze /proc/self/maps") == 0);
}

}  // namespace raw_mpi
