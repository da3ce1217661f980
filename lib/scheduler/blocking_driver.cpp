#include "scheduler/blocking_driver.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <array>

namespace doze::detail {

blocking_driver::blocking_driver(const wait_policy& policy)
    : interrupter_(throw_on_error(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "doze: eventfd")),
      scheduler_(std::make_shared<scheduler>(static_cast<scheduler_driver&>(*this), policy)) {}

void blocking_driver::post_slice() {
  if (state_.exchange(state::posted) == state::blocked) eventfd_write(interrupter_.get(), 1);
}

bool blocking_driver::run_one(time_point deadline) {
  for (;;) {
    const duration remaining = deadline - get_time();
    if (remaining <= duration::zero()) return false;
    if (state_.exchange(state::blocked) == state::posted) {
      state_ = state::running;
      scheduler_->run_slice(slice_trigger::posted);
      return true;
    }
    std::array<pollfd, 2> descriptors{
        {{interrupter_.get(), POLLIN, 0},
         {is_monitoring_ ? scheduler_->descriptor() : -1, POLLIN, 0}}};
    const timespec timeout{remaining / 1s, (remaining % 1s).count()};
    ppoll(descriptors.data(), descriptors.size(), &timeout, nullptr);
    eventfd_t ignored = 0;
    if (descriptors[0].revents != 0) eventfd_read(interrupter_.get(), &ignored);
    state expected = state::blocked;
    state_.compare_exchange_strong(expected, state::running);
    if (descriptors[1].revents != 0) {
      is_monitoring_ = false;
      scheduler_->run_slice(slice_trigger::descriptor);
      return true;
    }
  }
}

}  // namespace doze::detail
