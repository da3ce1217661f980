#pragma once

#include <vector>

#include <doze/statistics.hpp>

#include "policy/sleep_backoff.hpp"
#include "policy/spin_policy.hpp"

namespace doze::detail {

/// Something that a scheduler polls for completions: MPI's request table, or completion queues.
///
/// The scheduler calls a source from one thread at a time, and never from inside a handler. A
/// source passes completed operations to scheduler::complete(), and calls scheduler::wake() when it
/// has new ones.
class event_source {
 public:
  event_source() = default;
  event_source(const event_source&) = delete;
  event_source& operator=(const event_source&) = delete;
  virtual ~event_source() = default;

  /// Whether it has pending operations. Only then is it polled.
  [[nodiscard]] virtual bool has_pending() const noexcept = 0;

  /// Polls for the most likely completions, as cheaply as possible.
  virtual void poll() = 0;

  /// Replaces poll() once a wait has lasted a few microseconds, when coverage matters more.
  virtual void poll_all() { poll(); }

  /// Called at the start of each time slice, even with nothing pending: every few dozen
  /// microseconds while the scheduler is awake, and first after a sleep.
  virtual void begin_slice(time_point /*now*/) {}

  /// Called before each sleep, even with nothing pending. Clears and arms the descriptors, and then
  /// polls again, because an event may have occurred just before.
  virtual wake_guarantee arm(time_point now) = 0;

  /// Whether an event that the last sleep missed has been signalled meanwhile, or needed no signal.
  [[nodiscard]] virtual bool signalled() const noexcept { return false; }

  /// Whether a process that its operations wait for needs this CPU.
  [[nodiscard]] virtual cpu_demand get_cpu_demand() noexcept { return cpu_demand::unknown; }

  virtual void list_pending(std::vector<pending_operation>& /*list*/) {}

  /// The driver is being destroyed. Destroys every pending operation for which that is safe.
  virtual void shutdown() noexcept {}
};

}  // namespace doze::detail
