#include "policy/settings.hpp"

#include <doctest/doctest.h>

#include <stdexcept>

#include "os/time.hpp"
#include "unit/scoped_variable.hpp"

namespace doze::detail {
namespace {

wait_policy read_policy_with(const char* variable, const char* value) {
  const test::scoped_variable setting{variable, value};
  return read_all_settings();
}

}  // namespace

TEST_CASE("settings ignore case and spaces, and accept each unit") {
  CHECK(read_policy_with("DOZE_POLICY", " Sleep ").mode == wait_mode::sleep);
  CHECK(read_policy_with("DOZE_POLICY", "").mode == wait_mode::adaptive);
  CHECK(read_policy_with("DOZE_SPIN_TIME", "0").spin_time == 0s);
  CHECK(read_policy_with("DOZE_SPIN_TIME", "700ns").spin_time == 700ns);
  CHECK(read_policy_with("DOZE_SPIN_TIME", "50 µs").spin_time == 50us);
  CHECK(read_policy_with("DOZE_TEST_INTERVAL", "1h").test_interval == 1h);
  CHECK(read_policy_with("DOZE_LONGEST_SLEEP", "1.5MS").longest_sleep == 1500us);
  CHECK(read_policy_with("DOZE_LONGEST_SLEEP", "Never").longest_sleep == wait_policy::never);
  CHECK(read_policy_with("DOZE_STALL_REPORT", "2 minutes").stall_report == 2min);
  CHECK(read_policy_with("DOZE_SHUTDOWN_TIME", "3 s").shutdown_time == 3s);
}

TEST_CASE("an invalid setting throws with its name, its value and the accepted forms") {
  for (const char* value : {"50", "-1ms", "fast", "1,5ms", "nan s", "5 parsecs"}) {
    CHECK_THROWS_WITH_AS(read_policy_with("DOZE_SPIN_TIME", value),
                         doctest::Contains("such as 50us"), std::invalid_argument);
  }
  CHECK_THROWS_WITH(read_policy_with("DOZE_SPIN_TIME", "never"),
                    "DOZE_SPIN_TIME=\"never\" is not valid: use 0 to 1h");
  CHECK_THROWS_WITH(read_policy_with("DOZE_LONGEST_SLEEP", "1e30 h"),
                    doctest::Contains("1us to 24h"));
  CHECK_THROWS_WITH(read_policy_with("DOZE_POLICY", "fast"),
                    "DOZE_POLICY=\"fast\" is not valid: use adaptive, spin, yield or sleep");
  for (const char* variable : {"DOZE_DOORBELL", "DOZE_TRANSPORT"}) {
    CHECK_THROWS_WITH(read_policy_with(variable, "2"), doctest::Contains(variable));
  }
}

TEST_CASE("validate names the member that is out of range and its value") {
  CHECK_NOTHROW(wait_policy{}.validate());
  CHECK_THROWS_WITH(wait_policy{.test_interval = 0s}.validate(),
                    "wait_policy::test_interval is out of range (0 ns): use 1us to 1h");
  CHECK_THROWS_WITH(wait_policy{.spin_time = wait_policy::never}.validate(),
                    doctest::Contains("spin_time is out of range (never)"));
}

TEST_CASE("a flag accepts each spelling, and an empty value selects the default") {
  const auto read_flag_with = [](const char* value, bool default_value) {
    const test::scoped_variable setting{"DOZE_DOORBELL", value};
    return read_flag("DOZE_DOORBELL", default_value);
  };
  for (const char* value : {"on", "Yes", " TRUE ", "1"}) CHECK(read_flag_with(value, false));
  for (const char* value : {"off", "No", " FALSE ", "0"}) CHECK(!read_flag_with(value, true));
  CHECK(read_flag_with("", true));
  CHECK(!read_flag_with(" ", false));
}

TEST_CASE("DOZE_LOG accepts debug and off") {
  const auto read_log_flag_with = [](const char* value) {
    const test::scoped_variable setting{"DOZE_LOG", value};
    return read_debug_log_flag();
  };
  CHECK(read_log_flag_with(" Debug "));
  CHECK(!read_log_flag_with("off"));
  CHECK(!read_log_flag_with(""));
  CHECK_THROWS_WITH(read_policy_with("DOZE_LOG", "verbose"),
                    "DOZE_LOG=\"verbose\" is not valid: use debug or off");
}

}  // namespace doze::detail
