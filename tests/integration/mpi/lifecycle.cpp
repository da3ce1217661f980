// Test cases that each need their own job, because they control how MPI starts or how the job ends.
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <sys/mman.h>
#include <sys/resource.h>

#include <cstdio>
#include <filesystem>
#include <optional>

#include "conformance_checker.hpp"
#include "support/unwrapped_mpi.hpp"

namespace doze::test {
namespace {

struct world_context {
  asio::io_context io;
  mpi::communicator world{io.get_executor(), MPI_COMM_WORLD};
  int rank = world.rank();
};

void exchange_with_late_sender(world_context& context) {
  int value = 0;
  if (context.rank == 0) {
    std::this_thread::sleep_for(50ms);
    context.world.async_send(5, 1, tag{0}, expect_success);
  } else {
    context.world.async_receive(value, 0, tag{0}, expect_success);
  }
  run_until_done(context.io);
  CHECK(value == 5 * context.rank);
}

}  // namespace

TEST_CASE("external_init") {
  asio::io_context early_context;
  CHECK_THROWS_WITH(mpi::communicator(early_context.get_executor(), MPI_COMM_WORLD),
                    doctest::Contains("not running"));
  MPI_Init(nullptr, nullptr);
  {
    const mpi::environment env;
    CHECK(env.granted_thread_level() == mpi::thread_level::single);
    world_context context;
    exchange_with_late_sender(context);
    // MPI_Init provides MPI_THREAD_SINGLE, so a call from another thread must fail.
    std::jthread{[&] {
      context.world.async_send(1, 0, tag{0},
                               [](error_code error) { CHECK(error == mpi::error::wrong_thread); });
    }}.join();
    run_until_done(context.io);
    CHECK(get_counters(context.io.get_executor()).completions == 2);
  }
  CHECK(MPI_Finalize() == MPI_SUCCESS);
}

TEST_CASE("plain_peer") {
  MPI_Init(nullptr, nullptr);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  std::vector<int> data = rank == 0 ? make_sequence(1 << 22) : std::vector<int>(1 << 22);
  if (rank == 0) {
    std::this_thread::sleep_for(50ms);
    MPI_Send(data.data(), 1 << 22, MPI_INT, 1, 0, MPI_COMM_WORLD);
  } else {
    world_context context;
    context.world.async_receive(data, 0, tag{0}, expect_success);
    run_until_done(context.io);
    CHECK(data == make_sequence(1 << 22));
    CHECK(get_counters(context.io.get_executor()).sleeps < 300);
  }
  MPI_Finalize();
}

TEST_CASE("no_shared_memory") {
  // MPI needs files of its own, so the doorbell must be created after MPI_Init.
  find_unwrapped<decltype(PMPI_Init)>("PMPI_Init")(nullptr, nullptr);
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit zero_limit{0, limit.rlim_max};
  setrlimit(RLIMIT_FSIZE, &zero_limit);
  world_context context;
  setrlimit(RLIMIT_FSIZE, &limit);
  const mpi::wake_mechanism doorbell = mpi::wake_mechanisms().at(0);
  CHECK((!doorbell.active && !doorbell.detail.empty()));
  exchange_with_late_sender(context);
  CHECK(get_counters(context.io.get_executor()).wakeups.doorbell == 0);
  MPI_Finalize();
}

// MPI is finalized before the io_context is destroyed.
TEST_CASE("finalized_first") {
  std::optional<mpi::environment> env{std::in_place};
  world_context context;
  std::vector<int> data = context.rank == 0 ? make_sequence(1 << 20) : std::vector<int>(1 << 20);
  std::array<int, 100> unmatched_values{};
  int aborted_count = 0;
  for (int& value : unmatched_values) {
    context.world.async_receive(value, mpi::any_source, tag{9}, [&](error_code error, auto) {
      aborted_count += error == asio::error::operation_aborted ? 1 : 0;
    });
  }
  if (context.rank == 0) {
    context.world.async_send(data, 1, tag{0}, expect_success);
  } else {
    std::this_thread::sleep_for(100ms);
    MPI_Recv(data.data(), 1 << 20, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(data == make_sequence(1 << 20));
  }
  env.reset();
  if (context.rank == 0) return;  // Its handlers are destroyed without being invoked.
  context.world.async_send(1, 0, tag{0},
                           [](error_code error) { CHECK(error == mpi::error::not_running); });
  run_until_done(context.io);
  CHECK(aborted_count == 100);
}

TEST_CASE("unfreed_windows") {
  std::optional<mpi::environment> env{std::in_place};
  world_context context;
  static int freed_count = 0;
  int key = MPI_KEYVAL_INVALID;
  MPI_Win_create_keyval(
      MPI_WIN_NULL_COPY_FN, [](MPI_Win, int, void*, void*) { return ++freed_count, MPI_SUCCESS; },
      &key, nullptr);
  const auto body = [&]() -> task {
    const mpi::progress_guard guard{context.io.get_executor()};
    for (const bool should_free : {false, true, false}) {
      const auto window =
          co_await mpi::window<int>::async_allocate(context.world, 1, use_awaitable);
      MPI_Win_set_attr(window.native_handle(), key, nullptr);
      co_await window.async_put(7, 1 - context.rank, 0, use_awaitable);
      if (should_free) co_await window.async_free(use_awaitable);
    }
  };
  run_until_done(context.io, body());
  MPI_Win_free_keyval(&key);
  CHECK(freed_count == 1);
  env.reset();
  CHECK(freed_count == 3);
}

// The receiver enters MPI long after the send has completed on the sender.
TEST_CASE("buffered_send") {
  const mpi::environment env;
  world_context context;
  // The reply uses a Unix socket, so the sender has no MPI operation pending.
  using local = asio::local::stream_protocol;
  const local::endpoint address{std::string(1, '\0') + "doze-test-" + std::to_string(getppid())};
  const auto body = [&]() -> task {
    int value = 0;
    if (context.rank == 0) {
      local::acceptor acceptor{context.io, address};
      co_await context.world.async_send(42, 1, tag{0}, use_awaitable);
      auto socket = co_await acceptor.async_accept(use_awaitable);
      co_await asio::async_read(socket, asio::buffer(&value, sizeof value), use_awaitable);
    } else {
      co_await async_sleep(500ms);
      co_await context.world.async_receive(value, 0, tag{0}, use_awaitable);
      local::socket socket{context.io};
      socket.connect(address);
      asio::write(socket, asio::buffer(&value, sizeof value));
    }
    CHECK(value == 42);
  };
  run_until_done(context.io, body());
}

// Every rank sends before it receives. CMakeLists.txt matches the stall report.
TEST_CASE("stall_report") {
  const mpi::environment env;
  world_context context;
  set_wait_policy(context.io.get_executor(), {.stall_report = 100ms});
  const std::vector<int> send_values = make_sequence(4 << 20);
  std::vector<int> receive_values(send_values.size());
  // Intel MPI would buffer a standard-mode send of this size.
  context.world.async_send_synchronous(send_values, 1 - context.rank, tag{7}, expect_success);
  context.io.run_for(400ms);
  context.io.poll();  // Prints the report if the process was descheduled for all of run_for().
  const auto pending = pending_operations(context.io.get_executor());
  REQUIRE(pending.size() == 1);
  CHECK((pending[0].peer == 1 - context.rank && pending[0].tag == 7 && pending[0].age >= 300ms));
  MPI_Barrier(MPI_COMM_WORLD);
  context.world.async_receive(receive_values, 1 - context.rank, tag{7}, expect_success);
  run_until_done(context.io);
  CHECK(receive_values == send_values);
}

TEST_CASE("spawn") {
  const mpi::environment env{mpi::thread_level::multiple};
  world_context context;
  MPI_Comm parent = MPI_COMM_NULL;
  MPI_Comm_get_parent(&parent);
  const auto body = [&]() -> task {
    if (parent != MPI_COMM_NULL) {
      const mpi::communicator parent_comm{context.io.get_executor(), parent};
      co_return co_await parent_comm.async_send(17, 0, tag{0}, use_awaitable);
    }
    const std::vector<std::string> arguments{"-tc=spawn"};
    const std::string program = std::filesystem::read_symlink("/proc/self/exe");
    const auto children =
        co_await mpi::async_spawn(context.world, program, arguments, 1, 0, use_awaitable);
    int value = 0;
    co_await children->async_receive(value, 0, tag{0}, use_awaitable);
    REQUIRE(value == 17);
    std::puts("child replied");
  };
  run_until_done(context.io, body());
}

TEST_CASE("connect") {
  const mpi::environment env{mpi::thread_level::multiple};
  world_context context;
  std::array<char, MPI_MAX_PORT_NAME> port{};
  if (context.rank == 0) MPI_Open_port(MPI_INFO_NULL, port.data());
  MPI_Bcast(port.data(), MPI_MAX_PORT_NAME, MPI_CHAR, 0, MPI_COMM_WORLD);
  const mpi::communicator self_comm{context.io.get_executor(), MPI_COMM_SELF};
  conformance_checker checker{context.io};
  if (context.rank == 0) {
    checker.check("accept", [&] { return mpi::async_accept(self_comm, port.data(), 0, deferred); });
  } else {
    checker.check("connect",
                  [&] { return mpi::async_connect(self_comm, port.data(), 0, deferred); });
  }
  for (const auto& other : checker.take_results<std::optional<mpi::communicator>>()) {
    int peer_rank = -1;
    CHECK(!run_for_error(context.io, other.value().async_send_receive(
                                         context.rank, 0, tag{0}, peer_rank, 0, tag{0}, deferred)));
    CHECK(peer_rank == 1 - context.rank);
  }
  if (context.rank == 0) MPI_Close_port(port.data());
}

TEST_CASE("large_count") {
  const mpi::environment env;
  world_context context;
  // One block is mapped repeatedly, so only that block and the last page use memory.
  constexpr std::size_t block = std::size_t{1} << 24U;
  constexpr std::size_t mapped_bytes = std::size_t{1} << 31U;
  constexpr int access = PROT_READ | PROT_WRITE;
  void* memory =
      mmap(nullptr, mapped_bytes + 8, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  const int file = memfd_create("block", 0);
  REQUIRE((memory != MAP_FAILED && ftruncate(file, block) == 0));
  const std::span data{static_cast<char*>(memory), mapped_bytes + 8};
  for (std::size_t offset = 0; offset < mapped_bytes; offset += block)
    REQUIRE(mmap(&data[offset], block, access, MAP_SHARED | MAP_FIXED, file, 0) != MAP_FAILED);
  if (context.rank == 0) data.front() = 'a', data.back() = 'z';
#if MPI_VERSION >= 4
  if (context.rank == 0) {
    CHECK(!run_for_error(context.io, context.world.async_send(data, 1, tag{0}, deferred)));
  } else {
    const auto receive = context.world.async_receive(data, 0, tag{0}, deferred);
    CHECK(run_for_result<mpi::status>(context.io, receive).count<char>() == data.size());
  }
  CHECK((data.front() == 'a' && data.back() == 'z'));
#else
  const error_code expected_error = mpi::error::invalid_count;
  CHECK(run_for_error(context.io, context.world.async_send(data, 0, tag{0}, deferred)) ==
        expected_error);
  CHECK(run_for_error(context.io, context.world.async_receive(data, 0, tag{0}, deferred)) ==
        expected_error);
  CHECK(run_for_error(context.io, context.world.async_broadcast(data, 0, deferred)) ==
        expected_error);
#endif
}

// The next three cases must end the job with a failure and an explanatory message.

TEST_CASE("application_error") {
  const mpi::environment env{mpi::thread_level::multiple};
  const world_context context;
  MPI_Send(&context.rank, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
}

TEST_CASE("unfinished_send") {
  const mpi::environment env;
  world_context context;
  if (context.rank == 0)
    context.world.async_send(make_sequence(1 << 20), 1, tag{3}, expect_success);
}

TEST_CASE("unwinding") {
  const mpi::environment env;
  world_context context;
  int value = 0;
  context.world.async_receive(value, 1 - context.rank, tag{0}, expect_success);
  if (context.rank == 0) throw std::runtime_error{"thrown by the application"};
  context.io.run();
}

}  // namespace doze::test
