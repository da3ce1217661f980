#pragma once

#include <sys/epoll.h>

#include <cstdint>
#include <span>

#include <doze/statistics.hpp>

#include "os/system.hpp"

namespace doze::detail {

class poller;

/// One level-triggered descriptor in a poller. It needs the same synchronization as the poller.
class DOZE_API epoll_registration {
 public:
  /// The member of wake_counters that counts the descriptor's events.
  using cause = std::uint64_t wake_counters::*;

  /// Borrows `descriptor`, which must outlive this object. Throws system_error.
  epoll_registration(poller& owner, int descriptor, cause counter);
  /// For descriptors that change between sleeps: see add_one_shot(). The object must live for as
  /// long as the poller is used.
  epoll_registration(poller& owner, cause counter) noexcept : owner_(owner), counter_(counter) {}
  epoll_registration(const epoll_registration&) = delete;
  epoll_registration& operator=(const epoll_registration&) = delete;
  ~epoll_registration();

  /// Whether the descriptor was found readable since the last call.
  bool consume_event() noexcept { return std::exchange(has_event_, false); }

  /// Lets the next event of `descriptor` end a sleep. Nothing has to be undone, so the descriptor
  /// may be closed at any time. Returns false on failure.
  bool add_one_shot(int descriptor, std::uint32_t events) noexcept;

  /// A disabled descriptor ends no sleep.
  void set_enabled(bool is_enabled) noexcept;

  /// Call this before each sleep for a descriptor that doze does not control. One that keeps ending
  /// sleeps at once, with no progress, is disabled for a time. Returns whether it is enabled.
  bool throttle_spurious_events(time_point now) noexcept;

 private:
  friend class poller;

  poller& owner_;
  int descriptor_ = -1;
  cause counter_;
  bool has_event_ = false;
  bool is_enabled_ = true;
  unsigned spurious_event_count_ = 0;
  std::uint64_t last_progress_count_ = 0;
  duration disable_time_{};
  time_point disabled_until_;
};

/// An epoll instance with the descriptors, and the one timer, that can end a sleep.
class DOZE_API poller {
 public:
  /// What was ready: 1 for each cause, and otherwise 0.
  struct causes : wake_counters {
    bool descriptor = false;  ///< Any cause but the timer.
  };

  poller();

  /// Readable while any registered descriptor is, or after the timer has expired.
  [[nodiscard]] int descriptor() const noexcept { return epoll_.get(); }

  /// Records an event in each registration that is ready, without blocking. `sleep_time` is the
  /// length of the sleep that has just ended, or duration::max().
  causes collect(duration sleep_time) noexcept;

  /// As collect(), but blocks until something is ready or a signal arrives.
  causes wait() noexcept;

  /// Makes the timer expire by `deadline`. It may expire up to half the remaining time earlier,
  /// which saves the system call before most sleeps.
  void set_deadline(time_point deadline, time_point now) noexcept;

  /// Declares that the events so far were not spurious.
  void record_progress() noexcept { ++progress_count_; }

 private:
  friend class epoll_registration;

  causes dispatch(std::span<const epoll_event> events, duration sleep_time) noexcept;

  unique_fd epoll_;
  unique_fd timer_;
  time_point timer_expiry_ = time_point::max();
  std::uint64_t progress_count_ = 0;
};

}  // namespace doze::detail
