#include <doze/detail/scheduler_interface.hpp>

#include "scheduler/scheduler.hpp"

namespace doze::detail {

std::shared_ptr<scheduler> make_scheduler(scheduler_driver& driver) {
  return std::make_shared<scheduler>(driver, wait_policy::from_environment());
}

int get_descriptor(const scheduler& target) noexcept { return target.descriptor(); }

void run_slice(scheduler& target, slice_trigger trigger) { target.run_slice(trigger); }

void shut_down(scheduler& target) noexcept { target.shutdown(); }

void set_policy(scheduler& target, const wait_policy& policy) {
  policy.validate();
  const scheduler::scoped_ownership ownership{target};
  target.set_policy(policy);
  if (target.has_pending()) target.wake();
}

wait_policy get_policy(scheduler& target) {
  const scheduler::scoped_ownership ownership{target};
  return target.policy();
}

counters get_counters(scheduler& target) {
  const scheduler::scoped_ownership ownership{target};
  return target.get_current_counters();
}

std::vector<pending_operation> list_pending(scheduler& target) {
  const scheduler::scoped_ownership ownership{target};
  return target.list_pending();
}

}  // namespace doze::detail
