#include "os/poller.hpp"

#include <doctest/doctest.h>
#include <sys/eventfd.h>

#include "os/tuning.hpp"

namespace doze::detail {

TEST_CASE("a descriptor that stays readable is disabled although some sleeps look long") {
  poller descriptors;
  const unique_fd event{eventfd(1, EFD_CLOEXEC)};
  epoll_registration registration{descriptors, event.get(), &wake_counters::wake_source};
  const auto is_enabled_after = [&](unsigned long_sleep_period) {
    for (unsigned i = 1; i <= 4 * tuning::max_spurious_events; ++i) {
      descriptors.collect(i % long_sleep_period == 0 ? tuning::min_useful_sleep : duration::zero());
      if (!registration.throttle_spurious_events(time_point{})) return false;
    }
    return true;
  };
  CHECK(is_enabled_after(1));
  CHECK(!is_enabled_after(8));
}

}  // namespace doze::detail
