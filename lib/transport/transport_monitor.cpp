#include "transport/transport_monitor.hpp"

#include <algorithm>

#include "policy/tuning.hpp"
#include "transport/progress_events.hpp"

namespace doze::detail {
namespace {

[[gnu::tls_model("initial-exec")]] constinit thread_local bool is_arming = false;

}  // namespace

void transport_monitor::begin_arming() noexcept {
  thread_progress.socket_poll_count = 0;
  if (transport_ == nullptr) return;
  transport_->begin_arming();
  is_arming = true;
}

void transport_monitor::cancel_arming() noexcept {
  if (!std::exchange(is_arming, false)) return;
  transport_->end_arming(true);
  busy_arm_count_ = 0;  // MPI has made progress, so it was rightly busy.
}

transport_state transport_monitor::end_arming(bool is_concurrent, time_point now) noexcept {
  const transport_state unarmed = thread_progress.socket_poll_count > 1
                                      ? transport_state::unmonitored
                                      : transport_state::absent;
  if (!std::exchange(is_arming, false)) return unarmed;
  const auto [result, descriptors] = transport_->end_arming(is_concurrent);
  if (result != arm_result::busy) {
    busy_arm_count_ = 0;
  } else if (busy_arm_count_ < tuning::max_busy_transport_arms) {
    ++busy_arm_count_;
    return transport_state::busy;
  }
  if (!registration_.throttle_spurious_events(now)) return transport_state::faulty;
  const bool is_complete = std::ranges::all_of(descriptors, [this](const pollfd& entry) {
    return registration_.add_one_shot(entry.fd, static_cast<std::uint16_t>(entry.events));
  });
  if (result == arm_result::busy) return transport_state::faulty;
  return is_complete && result == arm_result::armed ? transport_state::armed : unarmed;
}

}  // namespace doze::detail
