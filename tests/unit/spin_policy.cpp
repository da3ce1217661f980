// Steps spin_policy with a simulated clock.
#include "policy/spin_policy.hpp"

#include <doctest/doctest.h>

namespace doze::detail {
namespace {

struct spin_fixture {
  using step = spin_policy::step;

  step choose_step() {
    return spinner.choose_step(now, [this] {
      ++demand_query_count;
      return demand;
    });
  }

  /// Polls for up to `limit`, and returns the time before the first sleep. No yield switches.
  duration spin_for(duration limit) {
    const time_point start = now;
    for (; now - start < limit; now += 1us) {
      const step next = choose_step();
      if (next == step::sleep) break;
      if (next != step::yield) continue;
      ++yield_count;
      spinner.on_yield(now, now, false);
    }
    return now - start;
  }

  /// Simulates a wait that completes after `wait_time`, and returns the time spent spinning.
  duration run_wait(duration wait_time) {
    const time_point end = now + wait_time;
    const duration spin_time = spin_for(wait_time);
    spinner.on_completion(now = end);
    return spin_time;
  }

  void learn_long_waits() {
    for (int i = 0; i < 20; ++i) run_wait(10ms);
  }

  /// Records a yield in which another thread ran for `length`.
  void yield_for(duration length) {
    spinner.on_yield(now, now + length, true);
    now += length;
  }

  wait_policy policy;
  spin_policy spinner{policy};
  cpu_demand demand = cpu_demand::unknown;
  time_point now{1h};
  int yield_count = 0;
  int demand_query_count = 0;
};

}  // namespace

TEST_CASE_FIXTURE(spin_fixture, "the fixed modes ignore activity and CPU demand") {
  demand = cpu_demand::peer;
  spinner.on_activity({.has_event = true, .is_notified = true}, now);
  policy = wait_policy::sleep();
  CHECK(choose_step() == step::sleep);
  CHECK(!spinner.is_eager());
  now += 1s;
  policy = wait_policy::yield();
  CHECK(choose_step() == step::yield);
  policy = wait_policy::spin();
  CHECK(choose_step() == step::poll);
  CHECK(spinner.is_eager());
  CHECK(demand_query_count == 0);
}

TEST_CASE_FIXTURE(spin_fixture, "adaptive spins through short waits, and not for long ones") {
  for (int i = 0; i < 10; ++i) CHECK(run_wait(20us) == 20us);
  CHECK(spinner.is_eager());
  CHECK(run_wait(10ms) == policy.spin_time);
  learn_long_waits();
  CHECK(!spinner.is_eager());
  CHECK(run_wait(10ms) == 0us);
}

TEST_CASE_FIXTURE(spin_fixture, "adaptive learns that short and long waits alternate") {
  for (int i = 0; i < 10; ++i) {
    run_wait(20us);
    run_wait(10ms);
  }
  CHECK(run_wait(20us) == 20us);
  CHECK(run_wait(10ms) == 0us);
}

TEST_CASE_FIXTURE(spin_fixture, "adaptive tries spinning if waits are long only after a sleep") {
  learn_long_waits();
  int sleep_count = 0;
  for (int i = 0; i < 50; ++i) {
    const bool is_eager = spinner.is_eager();
    sleep_count += is_eager ? 0 : 1;
    run_wait(is_eager ? 60us : 150us);
  }
  CHECK(sleep_count < 6);
}

TEST_CASE_FIXTURE(spin_fixture, "an abandoned wait does not change the prediction") {
  for (int i = 0; i < 20; ++i) {
    CHECK(spin_for(10ms) == policy.spin_time);
    CHECK(spinner.get_wait_time(now) == policy.spin_time);
    spinner.abandon_wait();
    CHECK(spinner.get_wait_time(now) == 0s);
    spinner.on_completion(now += 10ms);
  }
}

TEST_CASE_FIXTURE(spin_fixture, "a rank yields only if another process may need its CPU") {
  SUBCASE("none") {
    demand = cpu_demand::none;
    spin_for(50us);
    CHECK(yield_count == 0);
  }
  SUBCASE("unknown or peer") {
    SUBCASE("unknown") { demand = cpu_demand::unknown; }
    SUBCASE("peer") { demand = cpu_demand::peer; }
    spin_for(50us);
    CHECK(yield_count == 2);
  }
  // At 8 and 24 us, and not at each of the 50 polls.
  CHECK(demand_query_count == 2);
}

TEST_CASE_FIXTURE(spin_fixture, "the yield interval grows from wait to wait on a free CPU") {
  const auto count_yields = [&] {
    yield_count = 0;
    for (int i = 0; i < 100; ++i) run_wait(50us);
    return yield_count;
  };
  const int initial_count = count_yields();
  const int steady_count = count_yields();
  CHECK(steady_count < initial_count);
  CHECK(steady_count <= 5ms / tuning::max_yield_interval + 1);
  CHECK(steady_count > 0);
  yield_for(5us);
  CHECK(count_yields() > initial_count);
}

TEST_CASE_FIXTURE(spin_fixture, "a rank yields at every step while its CPU is contended") {
  CHECK(choose_step() == step::poll);
  yield_for(30us);
  CHECK(!spinner.is_eager());
  for (unsigned i = 0; i < tuning::uncontended_yield_count; ++i) {
    CHECK(spinner.is_cpu_contended());
    CHECK(choose_step() == step::yield);
    spinner.on_yield(now, now, false);
  }
  CHECK(!spinner.is_cpu_contended());
  CHECK(choose_step() == step::poll);
}

TEST_CASE_FIXTURE(spin_fixture, "time in which another thread ran extends the spin, to a limit") {
  int ranks_per_cpu = 0;
  SUBCASE("4 ranks per CPU") { ranks_per_cpu = 4; }
  SUBCASE("16 ranks per CPU") { ranks_per_cpu = 16; }
  spinner = spin_policy{policy, ranks_per_cpu};
  const time_point start = now;
  choose_step();
  while (now - start < 1s && choose_step() != step::sleep) yield_for(400us);
  const duration limit = tuning::yield_credit_per_rank * ranks_per_cpu * policy.spin_time;
  CHECK(now - start >= limit);
  CHECK(now - start <= limit + policy.spin_time + 400us);
}

TEST_CASE_FIXTURE(spin_fixture, "a yield that loses a time slice suspends yielding") {
  duration lost_time{};
  SUBCASE("for a multiple of the lost time") { lost_time = 3ms; }
  SUBCASE("up to a limit") { lost_time = 1s; }
  yield_for(lost_time);
  const time_point suspension_end =
      now + std::min(lost_time * tuning::yield_suspension_factor, tuning::max_yield_suspension);

  now = suspension_end - 10us;
  CHECK(choose_step() == step::poll);
  demand = cpu_demand::peer;
  CHECK(choose_step() == step::sleep);
  now = suspension_end;
  CHECK(choose_step() == step::yield);
}

TEST_CASE_FIXTURE(spin_fixture, "a long yield is expected with many ranks on the CPU") {
  spinner = spin_policy{policy, 32};
  yield_for(3ms);
  CHECK(choose_step() == step::yield);
}

TEST_CASE_FIXTURE(spin_fixture, "activity extends a spin that would have ended") {
  learn_long_waits();
  const auto measure_extension = [&](const transfer_activity& activity) {
    const bool has_sign = spinner.on_activity(activity, now);
    const duration extension = run_wait(1s);
    CHECK(has_sign == (extension != 0s));
    return extension;
  };
  CHECK(measure_extension({}) == 0us);
  CHECK(measure_extension({.byte_count = 100}) == 0us);
  CHECK(measure_extension({.has_event = true}) == policy.spin_time / 2);
  CHECK(measure_extension({.is_notified = true}) == policy.spin_time);
  CHECK(measure_extension({.byte_count = 300'000 * tuning::min_transfer_rate}) ==
        policy.spin_time + 300us);
  CHECK(measure_extension({.byte_count = 1'000'000'000}) ==
        tuning::max_spin_factor * policy.spin_time);
}

TEST_CASE_FIXTURE(spin_fixture, "frequent notifications double the extension") {
  learn_long_waits();
  const auto measure_extension = [&] {
    spinner.on_activity({.is_notified = true}, now);
    return spin_for(1s);
  };
  for (int factor = 1; factor < 4 * tuning::max_spin_factor; factor *= 2) {
    CHECK(measure_extension() == std::min(factor, tuning::max_spin_factor) * policy.spin_time);
  }
  SUBCASE("until a long gap") { now += 1s; }
  SUBCASE("until a completion") { spinner.on_completion(now); }
  CHECK(measure_extension() == policy.spin_time);
}

TEST_CASE_FIXTURE(spin_fixture, "a completion ends the extension") {
  learn_long_waits();
  spinner.on_activity({.byte_count = 1'000'000}, now);
  spinner.on_completion(now);
  CHECK(choose_step() == step::sleep);
}

}  // namespace doze::detail
