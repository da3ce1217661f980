// When the scheduler sleeps, and what wakes it.
#include <sched.h>
#include <sys/time.h>

#include <atomic>
#include <csignal>

#include "idle_gate.hpp"
#include "mpi/progress/vendor.hpp"

namespace doze::test {
namespace {

using asio::ip::tcp;

/// Receives the integers from 0 to count - 1 from rank 0.
task receive_sequence(mpi_fixture& fixture, int count) {
  for (int expected = 0, value = -1; expected < count; ++expected) {
    co_await fixture.world.async_receive(value, 0, tag{0}, use_awaitable);
    CHECK(value == expected);
  }
}

/// Rank 0 sends each message 10 ms after `get_event_count` has increased on rank 1, which waits.
void exchange_after_events(mpi_fixture& fixture, int message_count,
                           const std::function<std::uint64_t()>& get_event_count) {
  idle_gate gate{fixture};
  fixture.run_coroutine([&]() -> task {
    for (int expected = 0, value = -1; expected < message_count; ++expected) {
      if (fixture.rank == 0) {
        co_await gate.async_wait();
        co_await async_sleep(10ms);
        co_await fixture.world.async_send(expected, 1, tag{0}, use_awaitable);
        continue;
      }
      const std::uint64_t initial_count = get_event_count();
      gate.open_when(
          async_wait_until([&, initial_count] { return get_event_count() > initial_count; }));
      co_await fixture.world.async_receive(value, 0, tag{0}, use_awaitable);
      CHECK(value == expected);
    }
  });
}

/// Checks that the io_context becomes idle again after the fallback timeout has expired.
task async_wait_until_idle_after_timeouts(mpi_fixture& fixture, std::uint64_t timeout_count) {
  co_await async_wait_until_idle();
  const std::uint64_t target_count = fixture.get_stats().wakeups.timer + timeout_count;
  while (fixture.get_stats().wakeups.timer < target_count) co_await async_sleep(50ms);
  co_await async_wait_until_idle();
}

/// Binds all ranks to one core, where a notified rank tends to preempt the rank that notified it.
class single_core_affinity {
 public:
  single_core_affinity() {
    int core = sched_getcpu();
    MPI_Bcast(&core, 1, MPI_INT, 0, MPI_COMM_WORLD);
    cpu_set_t shared{};
    CPU_SET(static_cast<std::size_t>(core), &shared);
    REQUIRE(sched_getaffinity(0, sizeof saved_affinity_, &saved_affinity_) == 0);
    REQUIRE(sched_setaffinity(0, sizeof shared, &shared) == 0);
  }
  single_core_affinity(const single_core_affinity&) = delete;
  ~single_core_affinity() { sched_setaffinity(0, sizeof saved_affinity_, &saved_affinity_); }

 private:
  cpu_set_t saved_affinity_{};
};

/// Elsewhere a transfer that both sides have entered is also polled on a timer: see waiting.md.
bool has_exact_events() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  const bool uses_sockets = std::getenv("DOZE_TEST_BARRIER_FILE") != nullptr;
  return !uses_sockets &&
         (detail::is_open_mpi || detail::is_mpich_on_ucx_only(detail::get_library_version()));
}

/// A timer can follow a notification, if the peer is preempted right after it. Timer polling, in
/// contrast, repeats without notifications. The margin covers the fallback timeout.
void check_no_timer_polling(const counters& totals) {
  CHECK(totals.unannounced == 0);
  if (has_exact_events()) CHECK(totals.wakeups.timer <= totals.wakeups.doorbell + 40);
}

}  // namespace

TEST_CASE_FIXTURE(mpi_fixture, "receivers are idle until a late sender notifies them" *
                                   doctest::test_suite("4")) {
  idle_gate gate{*this};
  run_coroutine([&]() -> task {
    if (rank == 0) {
      co_await gate.async_wait();
      for (int destination = 1; destination < world.size(); ++destination)
        co_await world.async_send(100 + destination, destination, tag{0}, use_awaitable);
      co_return;
    }
    gate.open_when(async_wait_until_idle_after_timeouts(*this, 3));
    int value = 0;
    co_await world.async_receive(value, 0, tag{0}, use_awaitable);
    CHECK(value == 100 + rank);
    CHECK(get_stats().asleep > 0s);
    CHECK(get_stats().wakeups.total() < 60);
    CHECK(get_stats().tests < 20000);
  });
}

TEST_SUITE_BEGIN("2");

TEST_CASE_FIXTURE(mpi_fixture, "each policy spins, yields or sleeps as its mode specifies") {
  for (const wait_mode mode :
       {wait_mode::spin, wait_mode::yield, wait_mode::sleep, wait_mode::adaptive}) {
    set_policy({.mode = mode, .longest_sleep = wait_policy::never});
    CHECK(get_wait_policy(io.get_executor()).mode == mode);
    const counters before = get_stats();
    exchange_after_events(*this, 10, [&] {
      if (mode == wait_mode::spin) return get_stats().tests / 1000;
      return mode == wait_mode::yield ? get_stats().yields : get_stats().sleeps;
    });
    const counters after = get_stats();
    if (rank == 0) continue;
    CAPTURE(to_string(mode));
    CHECK((after.sleeps > before.sleeps) ==
          (mode == wait_mode::sleep || mode == wait_mode::adaptive));
    CHECK(after.wakeups.timer == 0);
    if (mode == wait_mode::yield) CHECK(after.yields > before.yields);
    if (mode == wait_mode::sleep) CHECK(after.tests - before.tests < 5000);
    if (mode == wait_mode::sleep || mode == wait_mode::spin) CHECK(after.yields == before.yields);
  }
}

TEST_CASE_FIXTURE(mpi_fixture, "wake-ups stop when no operation is pending") {
  run_coroutine([&]() -> task {
    int value = 0;
    co_await world.async_send(1, peer, tag{0}, use_awaitable);
    co_await world.async_receive(value, peer, tag{0}, use_awaitable);
    // Background progress may run at first. The interval exceeds the fallback timeout.
    co_await async_wait_until_idle(300ms);
    const counters idle = get_stats();
    co_await async_sleep(50ms);
    CHECK(get_stats().sleeps == idle.sleeps);
  });
}

TEST_CASE_FIXTURE(mpi_fixture, "a continuous ping-pong starves neither sockets nor timers") {
  int tick_count = 0;
  int echo_count = 0;
  int final_value = 0;
  tcp::acceptor acceptor{io, {asio::ip::address_v4::loopback(), 0}};
  tcp::socket client{io};
  client.connect(acceptor.local_endpoint());
  tcp::socket server = acceptor.accept();
  const auto run_timer = [&]() -> task {
    for (; tick_count < 10; ++tick_count) co_await async_sleep(10ms);
  };
  const auto run_socket_echo = [&]() -> task {
    for (char byte = 'x'; echo_count < 100; ++echo_count) {
      for (tcp::socket* sender : {&client, &server}) {
        co_await sender->async_send(asio::buffer(&byte, 1), use_awaitable);
        co_await (sender == &client ? server : client)
            .async_receive(asio::buffer(&byte, 1), use_awaitable);
      }
    }
  };
  spawn_task(io, run_timer());
  spawn_task(io, run_socket_echo());
  world.async_receive(final_value, peer, tag{9}, expect_success);
  run_coroutine([&]() -> task {
    // The ping-pong ends only when the timers and sockets of both ranks have been served.
    for (bool is_done = false, is_peer_done = false; !is_done || !is_peer_done;) {
      is_done = tick_count == 10 && echo_count == 100;
      co_await world.async_send(is_done, peer, tag{0}, use_awaitable);
      co_await world.async_receive(is_peer_done, peer, tag{0}, use_awaitable);
    }
    co_await world.async_send(9, peer, tag{9}, use_awaitable);
  });
  CHECK((tick_count == 10 && echo_count == 100 && final_value == 9));
}

TEST_CASE_FIXTURE(mpi_fixture,
                  "1,000 unexpected messages before the awaited one need no timer polling") {
  set_policy(no_fallback_timeout);
  idle_gate gate{*this};
  int value = 0;
  run_coroutine([&]() -> task {
    co_await gate.async_delay_rank(0);
    if (rank == 0) {
      for (int i = 0; i < 1000; ++i) world.async_send(int{i}, 1, tag{1}, expect_success);
      co_await world.async_send(-1, 1, tag{2}, use_awaitable);
      co_await world.async_receive(value, 1, tag{3}, use_awaitable);
      co_return;
    }
    co_await world.async_receive(value, 0, tag{2}, use_awaitable);
    CHECK(value == -1);
    // The receiver may sleep between notifications, but never needs timer polling.
    check_no_timer_polling(get_stats());
    for (int i = 0; i < 1000; ++i) co_await world.async_receive(value, 0, tag{1}, use_awaitable);
    CHECK(value == 999);
    co_await world.async_send(0, 0, tag{3}, use_awaitable);
  });
}

TEST_CASE("64 MiB is transferred without timer polling, whichever side is late") {
  const std::vector<int> payload = make_sequence(16 << 20);
  for (const wait_mode mode : {wait_mode::adaptive, wait_mode::sleep}) {
    for (const int late_rank : {0, 1}) {
      std::vector<int> receive_buffer(payload.size());
      mpi_fixture fixture;
      fixture.set_policy({.mode = mode});
      idle_gate gate{fixture};
      const auto check_idle_polling = [&]() -> task {
        co_await async_sleep(100ms);
        const counters before = fixture.get_stats();
        co_await async_sleep(100ms);
        CHECK(fixture.get_stats().tests - before.tests < 1000);
      };
      if (fixture.rank != late_rank) gate.open_when(check_idle_polling());
      fixture.run_coroutine([&]() -> task {
        if (fixture.rank == late_rank) {
          co_await async_sleep(400ms);  // Longer than the fallback timeout.
          co_await gate.async_wait();
        }
        if (fixture.rank == 0) co_await fixture.world.async_send(payload, 1, tag{0}, use_awaitable);
        if (fixture.rank == 1)
          co_await fixture.world.async_receive(receive_buffer, 0, tag{0}, use_awaitable);
      });
      CAPTURE(late_rank);
      CAPTURE(to_string(mode));
      CHECK((fixture.rank == 0 || receive_buffer == payload));
      // The transfer has 2,000 fragments or more.
      check_no_timer_polling(fixture.get_stats());
      if (mode == wait_mode::adaptive) CHECK(fixture.get_stats().sleeps < 500);
    }
  }
}

TEST_CASE_FIXTURE(mpi_fixture, "a transfer is notified while unmatched operations are pending") {
  set_policy({.mode = wait_mode::sleep, .longest_sleep = wait_policy::never});
  scoped_comm second_comm;
  std::optional<single_core_affinity> affinity;
  SUBCASE("on separate cores") {}
  SUBCASE("on one core") { affinity.emplace(); }
  const mpi::communicator other{io.get_executor(), second_comm.native_comm};
  std::vector<int> data = rank == 0 ? make_sequence(1 << 20) : std::vector<int>(1 << 20);
  int value = 0;
  run_coroutine([&]() -> task {
    if (rank == 0) {
      world.async_send_synchronous(1, 1, tag{1}, expect_success);
      co_await world.async_send(data, 1, tag{0}, use_awaitable);
      co_await other.async_send(2, 1, tag{5}, use_awaitable);
    } else {
      other.async_receive(value, mpi::any_source, mpi::any_tag, expect_success);
      co_await async_sleep(100ms);
      co_await world.async_receive(data, 0, tag{0}, use_awaitable);
      co_await world.async_receive(data[1], 0, tag{1}, use_awaitable);
    }
  });
  CHECK(data == make_sequence(1 << 20));
}

TEST_CASE_FIXTURE(mpi_fixture, "an unmatched send lets both ranks sleep without a timer") {
  set_policy({.longest_sleep = 1h});
  int value = 0;
  run_coroutine([&]() -> task {
    if (rank == 0) {
      world.async_send_synchronous(1, 1, tag{1}, expect_success);
      co_await world.async_receive(value, 1, tag{2}, use_awaitable);
      co_await world.async_send(3, 1, tag{3}, use_awaitable);
      co_return;
    }
    world.async_receive(value, 0, tag{3}, expect_success);
    co_await async_wait_until_idle();
    CHECK(get_stats().unannounced == 0);
    co_await world.async_send(2, 0, tag{2}, use_awaitable);
    int unmatched_value = 0;
    co_await world.async_receive(unmatched_value, 0, tag{1}, use_awaitable);
  });
  CHECK(value == 2 + rank);
}

TEST_CASE_FIXTURE(mpi_fixture, "a raw MPI_Send notifies its receiver") {
  set_policy(no_fallback_timeout);
  if (rank == 1) run_until_done(io, receive_sequence(*this, 30));
  for (int i = 0; rank == 0 && i < 30; ++i) {
    std::this_thread::sleep_for(2ms);
    MPI_Send(&i, 1, MPI_INT, 1, 0, native_comm);
  }
  CHECK(get_stats().unannounced == 0);
}

TEST_CASE_FIXTURE(mpi_fixture, "signals neither fail nor complete a pending operation") {
  static std::atomic<std::uint64_t> signal_count = 0;
  struct sigaction action{};
  action.sa_handler = [](int) { ++signal_count; };
  sigaction(SIGALRM, &action, nullptr);
  itimerval period{{0, 1000}, {0, 1000}};
  setitimer(ITIMER_REAL, &period, nullptr);
  set_policy(no_timer);
  exchange_after_events(*this, 3, [] { return signal_count / 20; });
  period = {};
  setitimer(ITIMER_REAL, &period, nullptr);
  if (rank == 1) CHECK(signal_count >= 60);
}

TEST_CASE_FIXTURE(mpi_fixture, "poke advances a transfer, and runs no handler") {
  std::vector<int> data = rank == 0 ? make_sequence(1 << 20) : std::vector<int>(1 << 20);
  bool is_complete = false;
  const auto on_completion = [&](error_code error, auto...) { is_complete = !error; };
  rank == 0 ? world.async_send(data, 1, tag{0}, on_completion)
            : world.async_receive(data, 0, tag{0}, on_completion);
  while (!pending_operations(io.get_executor()).empty()) mpi::poke(io.get_executor());
  CHECK(!is_complete);
  CHECK(data == make_sequence(1 << 20));
  run_until_done(io);
  CHECK(is_complete);
}

}  // namespace doze::test
