#pragma once

#include <atomic>
#include <map>

#include <doze/mpi/detail/request_op.hpp>

#include "os/clock.hpp"
#include "scheduler/scheduler.hpp"

namespace doze::detail {

/// Receives the completions of one scheduler's MPI operations. polling_source adds the polling.
/// Except for has_pending(), its members need the engine's lock.
class mpi_source : public event_source {
 public:
  /// With several schedulers, one that is awake polls for all. The others then ignore the doorbell,
  /// so that a busy process is never signalled, and use timer polling in case that one blocks in a
  /// handler. When all sleep, all monitor the doorbell.
  enum class poll_role : unsigned char { idle, polling, standby, armed };

  [[nodiscard]] bool has_pending() const noexcept final {
    return pending_count_.load(std::memory_order_relaxed) != 0;
  }

  void add_operation(request_op& op) {
    add_pending(1);
    if (role_ != poll_role::polling) op.start_time = get_coarse_time();
    wake();
  }
  void complete_operation(request_op& op) {
    // In this order, so that the scheduler always sees the operation as pending or as ready.
    scheduler_.complete(op);
    add_pending(-1);
  }
  /// Completes an operation that has not been added.
  void complete_now(request_op& op) {
    wake();
    scheduler_.complete(op);
  }
  /// Leaves a pending operation without a source.
  void disown(request_op& op) noexcept {
    op.source = nullptr;
    add_pending(-1);
  }
  /// Makes the scheduler poll the table although it has no operation of its own.
  void keep_polling() {
    add_pending(1);
    wake();
  }

  void wake() { scheduler_.wake(); }
  /// Ends the next sleep by `deadline`, under every policy.
  void wake_by(time_point deadline) noexcept { deadline_ = std::min(deadline_, deadline); }

  /// See retain_with_source().
  const void* retain(const void* key, const std::shared_ptr<const void>& object) {
    if (retained_.size() >= tuning::max_retained_communicators && !retained_.contains(key)) {
      return nullptr;
    }
    return retained_.try_emplace(key, object).first->second.get();
  }

  [[nodiscard]] scheduler& get_scheduler() const noexcept { return scheduler_; }
  [[nodiscard]] poll_role get_role() const noexcept { return role_; }
  /// Whether it is polling, and has started a time slice recently.
  [[nodiscard]] bool is_responsive(time_point now) const noexcept {
    return role_ == poll_role::polling && now - last_slice_ < tuning::unresponsive_scheduler_time;
  }

 protected:
  explicit mpi_source(scheduler& owner) noexcept : scheduler_(owner) {}

  scheduler& scheduler_;
  poll_role role_ = poll_role::idle;
  time_point last_slice_;
  time_point deadline_ = time_point::max();

 private:
  void add_pending(std::ptrdiff_t count) noexcept {
    pending_count_.store(pending_count_.load(std::memory_order_relaxed) + count,
                         std::memory_order_relaxed);
  }

  std::atomic<std::ptrdiff_t> pending_count_ = 0;
  std::map<const void*, std::shared_ptr<const void>> retained_;
};

}  // namespace doze::detail
