// Most of these cases run with the doorbell and the timer off, so only the transport ends a sleep.
#include <cstdlib>
#include <random>

#include "mpi/idle_gate.hpp"

namespace doze::test {
namespace {

/// Draws the same message sizes and delays on every rank.
struct message_schedule {
  std::size_t draw_size() {
    const auto kind = random() % 1000;
    return 1 + random() % (kind == 0 ? 200000U : kind < 50 ? 5000U : 30U);
  }
  std::chrono::microseconds draw_delay() {
    return std::chrono::microseconds{random() % 40 == 0 ? random() % 600 : 0};
  }

  std::minstd_rand random{11};
};

/// Keeps the sender from running ahead, which would let the receiver complete without sleeping.
void acknowledge_round(const mpi_fixture& fixture, int sender) {
  if (fixture.rank == 0) MPI_Send(nullptr, 0, MPI_INT, sender, 1, fixture.native_comm);
  if (fixture.rank == sender)
    MPI_Recv(nullptr, 0, MPI_INT, 0, 1, fixture.native_comm, MPI_STATUS_IGNORE);
}

/// Increments `counter` when the fixture's io_context has slept more than `sleep_count` times.
task increment_when_asleep(mpi_fixture& fixture, std::atomic_ref<long> counter,
                           std::uint64_t sleep_count) {
  co_await async_wait_until([&] { return fixture.get_stats().sleeps > sleep_count; });
  ++counter;
}

void run_shell_command(const char* command) {
  REQUIRE(std::system(command) == 0);  // NOLINT(concurrency-mt-unsafe)
}

/// Completes after 300 ms in which doze slept, and polled no more than timer polling would.
task async_wait_until_not_spinning(mpi_fixture& fixture) {
  for (;;) {
    const counters before = fixture.get_stats();
    co_await async_sleep(300ms);
    const counters after = fixture.get_stats();
    if (after.asleep > before.asleep && after.tests - before.tests < 7500) co_return;
  }
}

}  // namespace

TEST_SUITE_BEGIN("wakeup");

TEST_CASE_FIXTURE(mpi_fixture, "a raw send wakes its receiver, also on a new connection") {
  // The number of rounds in which rank 0 has gone to sleep.
  const shared_counters sleep_rounds;
  for (int round = 0; round < 20; ++round) {
    int value = round;
    // With three or more ranks, the first message may need a new connection.
    if (rank == world.size() - 1) {
      wait_until([&] { return sleep_rounds[0] > round; });
      std::this_thread::sleep_for(round == 0 ? 300ms : 2ms);
      MPI_Send(&value, 1, MPI_INT, 0, 0, native_comm);
    } else if (rank == 0) {
      value = -1;
      spawn_task(io, increment_when_asleep(*this, sleep_rounds[0], get_stats().sleeps));
      CHECK(!run_for_error(io, world.async_receive(value, mpi::any_source, tag{0}, deferred)));
      CHECK(value == round);
    }
    acknowledge_round(*this, world.size() - 1);
  }
  if (rank != 0) return;
  CHECK(get_stats().wakeups.transport >= 10);
  CHECK(get_stats().wakeups.doorbell == 0);
}

// Over libfabric, an empty probe takes three times as long as an empty test.
TEST_CASE_FIXTURE(mpi_fixture,
                  "a probe that follows a receive is not classified as data transfer") {
  set_policy({.mode = wait_mode::sleep, .longest_sleep = wait_policy::never});
  std::uint64_t min_tests_per_sleep = UINT64_MAX;
  for (int round = 0; round < 10; ++round) {
    int value = 0;
    if (rank == 1) {
      for (int i = 0; i < 2; ++i) {
        std::this_thread::sleep_for(10ms);
        MPI_Send(&value, 1, MPI_INT, 0, 0, native_comm);
      }
    } else if (rank == 0) {
      CHECK(!run_for_error(io, world.async_receive(value, 1, tag{0}, deferred)));
      const counters before = get_stats();
      CHECK(!run_for_error(io, world.async_probe(1, tag{0}, deferred)));
      // Divide by the sleep count, which varies because a probe over verbs uses timer polling.
      if (const std::uint64_t sleeps = get_stats().sleeps - before.sleeps; sleeps != 0) {
        min_tests_per_sleep =
            std::min(min_tests_per_sleep, (get_stats().tests - before.tests) / sleeps);
      }
      MPI_Recv(&value, 1, MPI_INT, 1, 0, native_comm, MPI_STATUS_IGNORE);
    }
    acknowledge_round(*this, 1);
  }
  // After activity, doze polls 256 times for the end of a transfer.
  if (rank == 0) CHECK(min_tests_per_sleep < 256);
}

TEST_CASE_FIXTURE(mpi_fixture,
                  "a large transfer with a late peer wakes the sender and the receiver") {
  const std::vector<int> payload = make_sequence(1 << 20);
  for (int round = 0; round < 4 && rank < 2; ++round) {
    std::vector<int> receive_buffer(payload.size());
    const bool is_sender = rank == round % 2;
    if (rank == round / 2) {
      std::this_thread::sleep_for(50ms);
      is_sender ? MPI_Send(payload.data(), 1 << 20, MPI_INT, peer, 0, native_comm)
                : MPI_Recv(receive_buffer.data(), 1 << 20, MPI_INT, peer, 0, native_comm,
                           MPI_STATUS_IGNORE);
    } else {
      CHECK(!(is_sender ? run_for_error(io, world.async_send(payload, peer, tag{0}, deferred))
                        : run_for_error(
                              io, world.async_receive(receive_buffer, peer, tag{0}, deferred))));
    }
    CHECK((is_sender || receive_buffer == payload));
  }
}

TEST_CASE_FIXTURE(mpi_fixture, "no wake-up is lost in a long stream of raw sends") {
  const int count = get_env_int("DOZE_TEST_MESSAGE_COUNT", 100000);
  message_schedule schedule;
  // In each batch, the sender holds one message until the receiver sleeps.
  constexpr int batch_size = 100;
  const shared_counters sleep_batches;
  std::vector<int> data(200000);
  set_policy({.mode = wait_mode::sleep, .longest_sleep = wait_policy::never});
  // Without the reply, the next message would hide a lost wake-up.
  for (int index = 0, reply = 0; rank == 1 && index < count; ++index) {
    const std::size_t size = schedule.draw_size();
    data[size - 1] = index;
    if (index % batch_size == 1) wait_until([&] { return sleep_batches[0] > index / batch_size; });
    MPI_Send(data.data(), static_cast<int>(size), MPI_INT, 0, 0, native_comm);
    if (index % 4 == 0) MPI_Recv(&reply, 1, MPI_INT, 0, 1, native_comm, MPI_STATUS_IGNORE);
    std::this_thread::sleep_for(schedule.draw_delay());
  }
  if (rank != 0) return;
  int correct_count = 0;
  run_coroutine([&]() -> task {
    for (int index = 0; index < count; ++index) {
      const std::size_t size = schedule.draw_size();
      if (index % batch_size == 1)
        spawn_task(io, increment_when_asleep(*this, sleep_batches[0], get_stats().sleeps));
      if (index % 3 == 0) co_await world.async_probe(1, tag{0}, use_awaitable);
      const mpi::status status = co_await world.async_receive(data, 1, tag{0}, use_awaitable);
      correct_count += status.count<int>() == size && data[size - 1] == index ? 1 : 0;
      if (index % 4 == 0) co_await world.async_send(index, 1, tag{1}, use_awaitable);
      schedule.draw_delay();
    }
  });
  CHECK(correct_count == count);
  CHECK(get_stats().wakeups.transport > static_cast<unsigned>(count / (2 * batch_size)));
}

TEST_CASE_FIXTURE(mpi_fixture, "a raw one-sided epoch wakes its target") {
  int* local_value = nullptr;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_allocate(64, sizeof(int), MPI_INFO_NULL, native_comm, static_cast<void*>(&local_value),
                   &window);
  *local_value = 0;
  int value = 9;
  // Open MPI 5 uses a separate transport for windows, which signals only after it has connected.
  MPI_Win_fence(0, window);
  if (rank == 1) MPI_Put(&value, 1, MPI_INT, 0, 1, 1, MPI_INT, window);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  if (rank == 1) {
    std::this_thread::sleep_for(100ms);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Put(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    MPI_Win_unlock(0, window);
    MPI_Send(&value, 1, MPI_INT, 0, 0, native_comm);
  } else if (rank == 0) {
    mpi::progress_guard guard{io.get_executor()};
    world.async_receive(value, 1, tag{0}, [&](auto...) { guard.reset(); });
    run_until_done(io);
    CHECK(*local_value == 9);
  }
  MPI_Win_free(&window);
}

TEST_SUITE_BEGIN("tcp");

TEST_CASE_FIXTURE(mpi_fixture, "a pending probe does not wake its own scheduler") {
  int value = 0;
  if (rank == 1) {
    std::this_thread::sleep_for(300ms);
    MPI_Send(&value, 1, MPI_INT, 0, 0, native_comm);
    return;
  }
  CHECK(!run_for_error(io, world.async_probe(1, tag{0}, deferred)));
  CHECK(get_stats().sleeps < 30);
  MPI_Recv(&value, 1, MPI_INT, 1, 0, native_comm, MPI_STATUS_IGNORE);
}

TEST_SUITE_BEGIN("idle");

TEST_CASE_FIXTURE(mpi_fixture,
                  "ranks that wait for local and remote peers do not poll on a timer") {
  set_policy({});
  idle_gate gate{*this};
  int value = rank == 0 ? 7 : 0;
  run_coroutine([&]() -> task {
    co_await world.async_barrier(use_awaitable);
    co_await gate.async_delay_rank(0);
    co_await world.async_broadcast(value, 0, use_awaitable);
  });
  CHECK(value == 7);
}

TEST_SUITE_BEGIN("transport_off");

TEST_CASE_FIXTURE(mpi_fixture, "timer polling finds a message if transport wake-ups are off") {
  idle_gate gate{*this};
  int value = 3 * rank;
  if (rank == 1) {
    gate.wait();
    MPI_Send(&value, 1, MPI_INT, 0, 0, native_comm);
    return;
  }
  gate.open_when(async_wait_until([&] { return get_stats().wakeups.timer >= 10; }));
  CHECK(!run_for_error(io, world.async_receive(value, 1, tag{0}, deferred)));
  CHECK((value == 3 && get_stats().wakeups.transport == 0));
}

TEST_SUITE_BEGIN("link_down");

TEST_CASE_FIXTURE(mpi_fixture, "ranks sleep while their link is down, then finish the transfer") {
  set_policy({});
  const shared_counters is_ready;
  // 8 MiB exceeds the socket buffers, so rank 1 must poll many times to receive it.
  const std::vector<int> payload = make_sequence(2 << 20);
  std::vector<int> receive_buffer(payload.size());
  if (rank == 0)
    run_shell_command("tc qdisc add dev doze0 root tbf rate 100mbit burst 64k latency 50ms");
  const auto interrupt_link = [&]() -> task {
    if (rank == 1) {
      co_await async_wait_until([&] { return receive_buffer[1 << 16] != 0; });
      run_shell_command("ip link set doze0 down");
      is_ready[1] = 1;
    }
    co_await async_wait_until([&] { return is_ready[1] != 0; });
    co_await async_wait_until_not_spinning(*this);
    is_ready[rank] = 1;
    if (rank == 0) co_return;
    co_await async_wait_until([&] { return is_ready[0] != 0; });
    CHECK(receive_buffer != payload);
    run_shell_command("ip link set doze0 up");
  };
  spawn_task(io, interrupt_link());
  run_coroutine([&]() -> task {
    if (rank == 0) co_await world.async_send(payload, 1, tag{0}, use_awaitable);
    if (rank == 1) co_await world.async_receive(receive_buffer, 0, tag{0}, use_awaitable);
    co_await world.async_barrier(use_awaitable);
  });
  CHECK((rank == 0 || receive_buffer == payload));
}

TEST_SUITE_BEGIN("report");

TEST_CASE_FIXTURE(mpi_fixture, "wake_mechanisms describes every mechanism") {
  for (const auto& [name, active, detail] : mpi::wake_mechanisms()) {
    CHECK(!detail.empty());
    if (rank == 0) std::printf("%s %s: %s\n", name.data(), active ? "on" : "off", detail.c_str());
  }
}

}  // namespace doze::test
