#include "policy/sleep_backoff.hpp"

#include <doctest/doctest.h>

namespace doze::detail {
namespace {

struct backoff_fixture {
  backoff_fixture() { backoff.on_transfer_progress(now); }

  [[nodiscard]] duration get_polling_timeout(duration idle_time) const {
    return backoff.get_timeout(wake_guarantee::unavailable, now + idle_time);
  }

  wait_policy policy;
  sleep_backoff backoff{policy};
  time_point now{1h};
};

}  // namespace

TEST_CASE_FIXTURE(backoff_fixture, "the guarantee selects the timeout") {
  using enum wake_guarantee;
  for (const wake_guarantee guarantee : {idle, background, reliable}) {
    CHECK(backoff.get_timeout(guarantee, now) == wait_policy::never);
  }
  CHECK(backoff.get_timeout(best_effort, now) == policy.longest_sleep);
  CHECK(backoff.get_timeout(unavailable, now) == tuning::min_sleep);
  CHECK(backoff.get_timeout(timed, now) == tuning::min_sleep);

  policy.longest_sleep = wait_policy::never;
  CHECK(backoff.get_timeout(best_effort, now) == wait_policy::never);
  CHECK(backoff.get_timeout(unavailable, now) == wait_policy::never);
  CHECK(backoff.get_timeout(timed, now) == tuning::min_sleep);
}

TEST_CASE_FIXTURE(backoff_fixture, "timer polling backs off up to the smaller limit") {
  CHECK(get_polling_timeout(1ms) == 1000us / tuning::idle_time_divisor);
  CHECK(get_polling_timeout(1s) == policy.test_interval);
  policy.longest_sleep = 300us;
  CHECK(get_polling_timeout(1s) == 300us);
  policy.test_interval = 10us;
  CHECK(get_polling_timeout(0s) == 10us);
}

TEST_CASE_FIXTURE(backoff_fixture, "sparse completions skip the shortest intervals") {
  for (int i = 0; i < 20; ++i) backoff.on_completion(now += 50ms);
  CHECK(get_polling_timeout(0s) == policy.test_interval);

  SUBCASE("until a transfer advances") { backoff.on_transfer_progress(now); }
  SUBCASE("until completions are frequent") {
    for (int i = 0; i < 40; ++i) backoff.on_completion(now += 10us);
  }
  CHECK(get_polling_timeout(0s) == tuning::min_sleep);
}

TEST_CASE("the sparse interval grows beyond test_interval") {
  CHECK(get_sparse_polling_interval(0s, 1ms) == tuning::min_sleep);
  CHECK(get_sparse_polling_interval(4ms, 1ms) == 1ms);
  CHECK(get_sparse_polling_interval(16s, 1ms) == duration{16s} / tuning::long_idle_divisor);
}

TEST_CASE("add_saturated does not overflow") {
  const time_point start{1h};
  CHECK(add_saturated(start, 1s) == start + 1s);
  CHECK(add_saturated(start, wait_policy::never) == time_point::max());
}

}  // namespace doze::detail
