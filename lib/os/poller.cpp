#include "os/poller.hpp"

#include <sys/timerfd.h>

#include <algorithm>
#include <array>
#include <string>

#include "os/tuning.hpp"

namespace doze::detail {
namespace {

int control_epoll(int epoll, int action, int descriptor, std::uint32_t events,
                  epoll_registration* registration) noexcept {
  epoll_event event{.events = events, .data = {.ptr = registration}};
  return epoll_ctl(epoll, action, descriptor, &event);
}

using event_buffer = std::array<epoll_event, 32>;

std::span<const epoll_event> read_events(int epoll, event_buffer& events, int timeout) noexcept {
  const int count = epoll_wait(epoll, events.data(), static_cast<int>(events.size()), timeout);
  return {events.data(), static_cast<std::size_t>(std::max(count, 0))};
}

}  // namespace

epoll_registration::epoll_registration(poller& owner, int descriptor, cause counter)
    : owner_(owner), descriptor_(descriptor), counter_(counter) {
  if (control_epoll(owner_.descriptor(), EPOLL_CTL_ADD, descriptor_, EPOLLIN, this) != 0) {
    const error_code error = get_last_error();
    throw system_error{error,
                       "doze: epoll cannot monitor descriptor " + std::to_string(descriptor)};
  }
}

epoll_registration::~epoll_registration() { set_enabled(false); }

bool epoll_registration::add_one_shot(int descriptor, std::uint32_t events) noexcept {
  events |= EPOLLONESHOT;
  return control_epoll(owner_.descriptor(), EPOLL_CTL_MOD, descriptor, events, this) == 0 ||
         control_epoll(owner_.descriptor(), EPOLL_CTL_ADD, descriptor, events, this) == 0;
}

void epoll_registration::set_enabled(bool is_enabled) noexcept {
  if (std::exchange(is_enabled_, is_enabled) == is_enabled || descriptor_ < 0) return;
  // The descriptor is removed, because epoll reports a hang-up even with an empty event mask.
  const int action = is_enabled ? EPOLL_CTL_ADD : EPOLL_CTL_DEL;
  if (control_epoll(owner_.descriptor(), action, descriptor_, EPOLLIN, this) != 0) {
    is_enabled_ = false;
  }
}

bool epoll_registration::throttle_spurious_events(time_point now) noexcept {
  if (std::exchange(last_progress_count_, owner_.progress_count_) != owner_.progress_count_) {
    spurious_event_count_ = 0;
  }
  if (spurious_event_count_ >= tuning::max_spurious_events) {
    const bool has_recurred = now < disabled_until_ + tuning::max_disable_time;
    disable_time_ = std::clamp(has_recurred ? 2 * disable_time_ : duration::zero(),
                               tuning::min_disable_time, tuning::max_disable_time);
    disabled_until_ = now + disable_time_;
    spurious_event_count_ = 0;
  }
  set_enabled(now >= disabled_until_);
  return is_enabled_;
}

poller::poller()
    : epoll_(throw_on_error(epoll_create1(EPOLL_CLOEXEC), "doze: epoll_create1")),
      timer_(throw_on_error(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "doze: timerfd_create")) {
  // Edge-triggered, so that the timer never has to be read.
  throw_on_error(
      control_epoll(epoll_.get(), EPOLL_CTL_ADD, timer_.get(), EPOLLIN | EPOLLET, nullptr),
      "doze: epoll_ctl");
}

poller::causes poller::collect(duration sleep_time) noexcept {
  event_buffer events;
  return dispatch(read_events(epoll_.get(), events, 0), sleep_time);
}

poller::causes poller::wait() noexcept {
  event_buffer events;
  const time_point start = get_time();
  const auto ready = read_events(epoll_.get(), events, -1);
  return dispatch(ready, get_time() - start);
}

poller::causes poller::dispatch(std::span<const epoll_event> events, duration sleep_time) noexcept {
  causes result;
  const epoll_registration* previous = nullptr;
  for (const epoll_event& event : events) {
    auto* const registration = static_cast<epoll_registration*>(event.data.ptr);
    if (registration == nullptr) {
      result.timer = 1;
      timer_expiry_ = time_point::max();
    } else if (std::exchange(previous, registration) != registration) {  // It may have several.
      result.descriptor = registration->has_event_ = true;
      result.*registration->counter_ = 1;
      // A preemption also makes a sleep look long, so one long sleep cancels only one short one.
      unsigned& count = registration->spurious_event_count_;
      count = sleep_time < tuning::min_useful_sleep ? count + 1 : std::max(count, 1U) - 1;
    }
  }
  return result;
}

void poller::set_deadline(time_point deadline, time_point now) noexcept {
  const bool is_disabled = deadline == time_point::max();
  const time_point earliest = is_disabled ? deadline : now + ((deadline - now) / 2);
  if (timer_expiry_ >= earliest && timer_expiry_ <= deadline) return;
  timer_expiry_ = deadline;
  const duration expiry = is_disabled ? duration::zero() : deadline.time_since_epoch();
  const itimerspec setting{.it_interval = {}, .it_value = {expiry / 1s, (expiry % 1s).count()}};
  timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
}

}  // namespace doze::detail
