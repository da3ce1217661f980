#pragma once

#include <algorithm>
#include <atomic>
#include <boost/intrusive/slist.hpp>
#include <memory>
#include <mutex>
#include <vector>

#include <doze/detail/operation.hpp>
#include <doze/detail/scheduler_interface.hpp>

#include "os/assert.hpp"
#include "os/biased_lock.hpp"
#include "os/poller.hpp"
#include "scheduler/event_source.hpp"
#include "scheduler/sleep_log.hpp"
#include "scheduler/stall_report.hpp"

namespace doze::detail {

/// A first-in, first-out queue that allocates nothing. An operation is in one queue at most.
using operation_queue = boost::intrusive::slist<
    operation, boost::intrusive::member_hook<operation, operation::hook, &operation::queue_hook>,
    boost::intrusive::cache_last<true>, boost::intrusive::constant_time_size<false>>;

/// Polls a set of event sources, runs their handlers, and sleeps on their descriptors.
///
/// It runs in short time slices on the threads of its driver. One thread at a time has *ownership*,
/// which guards the sources and all state of waiting. A slice releases ownership while a handler
/// runs, and posts the next slice first, so a handler that blocks or throws delays no other.
class DOZE_API scheduler : public std::enable_shared_from_this<scheduler> {
 public:
  /// Acquires ownership from outside a slice. Never construct one inside a source's member, or
  /// while holding a lock that a source takes.
  class DOZE_API scoped_ownership {
   public:
    explicit scoped_ownership(scheduler& target) noexcept;
    scoped_ownership(const scoped_ownership&) = delete;
    scoped_ownership& operator=(const scoped_ownership&) = delete;
    ~scoped_ownership();

   private:
    scheduler& scheduler_;
  };

  scheduler(scheduler_driver& driver, const wait_policy& policy);

  void run_slice(slice_trigger trigger);
  void shutdown() noexcept;

  // Any thread may call these, under any lock.

  /// Queues a completed operation. Its handler runs in a slice.
  void complete(operation& op) {
    const std::scoped_lock lock{lock_};
    ready_queue_.push_back(op);
    ready_count_.store(ready_count_.load(relaxed) + 1, relaxed);
    // An owner checks the queue before it releases ownership.
    if (owner_ == owner::none) post_slice();
  }

  /// Requests a slice, because the state of a source has changed.
  void wake() {
    const std::scoped_lock lock{lock_};
    ++wake_count_;
    post_slice();
  }

  [[nodiscard]] bool has_ready_handlers() const noexcept { return ready_count_.load(relaxed) != 0; }
  [[nodiscard]] int descriptor() const noexcept { return poller_.descriptor(); }

  // These need ownership.

  void attach(event_source& source) {
    DOZE_ASSERT(is_owned());
    sources_.push_back(&source);
  }
  /// For a source that only signals. It must be armed before the others poll for the last time.
  void attach_first(event_source& source) {
    DOZE_ASSERT(is_owned());
    sources_.insert(sources_.begin(), &source);
  }
  void detach(event_source& source) noexcept {
    DOZE_ASSERT(is_owned());
    std::erase(sources_, &source);
  }

  /// Returns the one `Source` that the scheduler itself owns, and constructs it on first use.
  template <class Source>
  Source& use_source() {
    for (const auto& source : owned_sources_) {
      if (auto* existing = dynamic_cast<Source*>(source.get())) return *existing;
    }
    auto source = std::make_unique<Source>(*this);
    Source& result = *source;
    owned_sources_.push_back(std::move(source));
    attach(result);
    return result;
  }

  /// A transfer has advanced without completing, which may extend the spin.
  void on_transfer_progress(const transfer_activity& activity) noexcept;

  /// Part of a transfer has completed, with no handler to run. The next part starts a new wait.
  void on_partial_completion() noexcept;

  /// During arm(): a descriptor signals all pending work, whatever the other sources return.
  void cover_all_sources() noexcept { has_full_coverage_ = true; }

  /// During arm(): the sleep must end by `deadline`.
  void limit_sleep(time_point deadline) noexcept { deadline_ = std::min(deadline_, deadline); }

  /// Whether the fallback timeout, and nothing else, ended the last sleep.
  [[nodiscard]] bool has_timed_out() const noexcept { return phase_ == phase::timed_out; }

  [[nodiscard]] bool has_pending() const noexcept;
  [[nodiscard]] const wait_policy& policy() const noexcept { return policy_; }
  void set_policy(const wait_policy& policy) noexcept { policy_ = policy; }
  [[nodiscard]] counters& get_statistics() noexcept { return counters_; }
  /// As get_statistics(), with the time of a sleep that has not ended.
  [[nodiscard]] counters get_current_counters() const noexcept;
  /// Returns them from the oldest to the newest.
  [[nodiscard]] std::vector<pending_operation> list_pending() const;
  [[nodiscard]] poller& get_poller() noexcept { return poller_; }

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;

  enum class owner : unsigned char { none, slice, external };

  enum class slice_request : unsigned char {
    none,
    deferred,  ///< A slice found the scheduler owned. The owner posts another when it is done.
    posted,
  };

  /// The driver's wait for the poller's descriptor.
  enum class descriptor_wait : unsigned char { inactive, pending, completed };

  enum class phase : unsigned char {
    awake,            ///< Polling, or idle with no descriptor to monitor.
    background,       ///< Monitoring descriptors with no pending operation. run() may return.
    sleeping,         ///< With pending operations. The timer, if it is set, is an expected wake-up.
    awaiting_signal,  ///< The same, but the timer is the fallback timeout.
    timed_out,        ///< Awake because of the fallback timeout, and nothing has completed since.
  };

  /// How a step leaves the slice.
  enum class step_result : unsigned char { proceed, end_slice, ownership_released };

  bool begin_slice(slice_trigger trigger);
  void end_sleep(bool has_descriptor_event);
  step_result poll_sources();
  step_result wait();
  step_result try_sleep();
  wake_guarantee arm_sources();
  step_result run_handlers();
  void release_ownership(bool needs_slice);

  [[nodiscard]] bool is_asleep() const noexcept {
    return phase_ != phase::awake && phase_ != phase::timed_out;
  }
  [[nodiscard]] bool is_owned() noexcept {
    const std::scoped_lock lock{lock_};
    return owner_ != owner::none;
  }

  // These need lock_.

  void post_slice() {
    DOZE_ASSERT(lock_.is_locked());
    if (slice_request_ == slice_request::posted || driver_ == nullptr) return;
    driver_->post_slice();
    slice_request_ = slice_request::posted;
  }
  void set_owner(owner next) noexcept {
    DOZE_ASSERT(lock_.is_locked() && (owner_ == owner::none) != (next == owner::none));
    owner_ = next;
  }
  void set_work_guard(bool is_held) noexcept;

  biased_lock lock_;
  // Guarded by lock_.
  scheduler_driver* driver_;
  operation_queue ready_queue_;
  std::atomic<std::size_t> ready_count_ = 0;
  std::uint64_t wake_count_ = 0;
  unsigned ownership_waiter_count_ = 0;
  owner owner_ = owner::none;
  slice_request slice_request_ = slice_request::none;
  descriptor_wait descriptor_wait_ = descriptor_wait::inactive;
  bool has_work_guard_ = false;

  // Guarded by ownership.
  phase phase_ = phase::awake;
  wait_policy policy_;
  spin_policy spin_policy_;
  sleep_backoff backoff_{policy_};
  stall_report stall_report_;
  sleep_log log_;
  poller poller_;
  std::vector<event_source*> sources_;
  std::vector<std::unique_ptr<event_source>> owned_sources_;
  counters counters_;
  time_point now_;
  duration yielded_time_{};  // In this slice.
  time_point sleep_start_;
  time_point deadline_;
  std::size_t handlers_until_clock_ = 0;
  unsigned busy_arm_count_ = 0;
  bool has_full_coverage_ = false;
};

}  // namespace doze::detail
