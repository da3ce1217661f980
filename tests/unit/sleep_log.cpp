#include "scheduler/sleep_log.hpp"

#include <doctest/doctest.h>

#include "os/log.hpp"
#include "unit/child_process.hpp"
#include "unit/scoped_variable.hpp"

namespace doze::detail {
namespace {

std::string capture_sleep_log(const char* log_level) {
  const test::scoped_variable setting{"DOZE_LOG", log_level};
  const test::child_result result = test::run_in_child([] {
    set_process_name("rank 3");
    const sleep_log log;
    const time_point now{1h};
    log.log_start(wake_guarantee::best_effort, now + 250ms, now);
    log.log_end({.doorbell = 1}, 1500us);
    log.log_start(wake_guarantee::unavailable, now + 50us, now);
    log.log_end({.transport = 1, .timer = 1}, 60us);
    log.log_start(wake_guarantee::background, time_point::max(), now);
    log.log_end({}, 2s);
    return true;
  });
  CHECK(result.has_succeeded);
  return result.error_output;
}

}  // namespace

TEST_CASE("DOZE_LOG=debug prints each sleep, its timeout and what ended it") {
  CHECK(capture_sleep_log("debug") ==
        "doze: rank 3: debug: sleep (until notified), timeout 250.000 ms\n"
        "doze: rank 3: debug: woken after 1.500 ms by doorbell\n"
        "doze: rank 3: debug: sleep (timer polling), timeout 0.050 ms\n"
        "doze: rank 3: debug: woken after 0.060 ms by transport, timer\n"
        "doze: rank 3: debug: sleep (background progress), timeout never\n"
        "doze: rank 3: debug: woken after 2000.000 ms by a signal\n");
  CHECK(capture_sleep_log("off").empty());
}

}  // namespace doze::detail
