// The event source that implements doze::wake_source.
#include <optional>

#include "scheduler/scheduler.hpp"

namespace doze::detail {
namespace {

class user_source final : public event_source {
 public:
  user_source(scheduler& owner, int descriptor, std::function<arm_result()> arm,
              std::function<void()> acknowledge, coverage source_coverage)
      : scheduler_(owner.shared_from_this()),
        arm_(std::move(arm)),
        acknowledge_(std::move(acknowledge)),
        coverage_(source_coverage) {
    const scheduler::scoped_ownership ownership{*scheduler_};
    registration_.emplace(scheduler_->get_poller(), descriptor, &wake_counters::wake_source);
    scheduler_->attach_first(*this);
    if (scheduler_->has_pending()) scheduler_->wake();
  }

  ~user_source() override {
    const scheduler::scoped_ownership ownership{*scheduler_};
    registration_.reset();
    scheduler_->detach(*this);
    // The scheduler may be in a sleep that relies on this descriptor.
    if (scheduler_->has_pending()) scheduler_->wake();
  }

  [[nodiscard]] bool has_pending() const noexcept override { return false; }
  void poll() override {}

  wake_guarantee arm(time_point now) override {
    const bool is_needed = scheduler_->has_pending();
    if (registration_->consume_event() && acknowledge_) acknowledge_();
    if (!is_needed) {
      registration_->set_enabled(false);
      return wake_guarantee::idle;
    }
    const arm_result result = arm_ ? arm_() : arm_result::armed;
    if (!registration_->throttle_spurious_events(now) || result == arm_result::unavailable)
      return wake_guarantee::unavailable;
    if (result == arm_result::busy) return wake_guarantee::busy;
    if (coverage_ == coverage::all) scheduler_->cover_all_sources();
    return wake_guarantee::idle;
  }

 private:
  std::shared_ptr<scheduler> scheduler_;
  std::function<arm_result()> arm_;
  std::function<void()> acknowledge_;
  coverage coverage_;
  std::optional<epoll_registration> registration_;
};

}  // namespace

std::shared_ptr<void> add_wake_source(scheduler& target, int descriptor,
                                      std::function<arm_result()> arm,
                                      std::function<void()> acknowledge, coverage source_coverage) {
  return std::make_shared<user_source>(target, descriptor, std::move(arm), std::move(acknowledge),
                                       source_coverage);
}

}  // namespace doze::detail
