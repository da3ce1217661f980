#include "os/biased_lock.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <thread>

#include "os/tuning.hpp"

namespace doze::detail {
namespace {

long call_membarrier(int command) noexcept { return syscall(SYS_membarrier, command, 0, 0); }

/// Makes the earlier stores of all threads visible. A seccomp filter that was installed after the
/// bias was granted can refuse either command.
void run_process_barrier() noexcept {
  // Registration can take milliseconds, so a program with one thread never does it.
  if (call_membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) == 0 &&
      call_membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) == 0) {
    return;
  }
  if (call_membarrier(MEMBARRIER_CMD_GLOBAL) != 0) {
    std::this_thread::sleep_for(tuning::store_drain_time);
  }
}

template <class Predicate>
void wait_until(Predicate is_satisfied) noexcept {
  for (int attempt = 0; !is_satisfied(); ++attempt) {
    attempt < tuning::max_lock_yields ? std::this_thread::yield()
                                      : std::this_thread::sleep_for(tuning::lock_retry_interval);
  }
}

}  // namespace

void biased_lock::lock_unbiased() noexcept {
  const auto try_acquire = [this] { return !is_locked_.exchange(true, std::memory_order_acquire); };
  if (!try_acquire()) {
    ++waiter_count_;
    wait_until(try_acquire);
    --waiter_count_;
  }
  update_bias();
}

bool biased_lock::try_lock_unbiased() noexcept {
  if (waiter_count_.load(std::memory_order_relaxed) != 0 ||
      is_locked_.exchange(true, std::memory_order_acquire)) {
    return false;
  }
  update_bias();
  return true;
}

/// Grants the bias to the first thread, and revokes it for the second.
void biased_lock::update_bias() noexcept {
  const std::uintptr_t owner = bias_owner_.load(std::memory_order_relaxed);
  if (owner == unowned) {
    const long commands = call_membarrier(MEMBARRIER_CMD_QUERY);
    const bool can_revoke = commands > 0 && (commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0;
    bias_owner_ = can_revoke ? get_thread_id() : revoked;
  } else if (owner != revoked && owner != get_thread_id()) {
    bias_owner_ = revoked;
    run_process_barrier();
    wait_until([this] { return !is_locked_by_owner_.load(std::memory_order_acquire); });
  }
  is_holder_biased_ = false;
}

}  // namespace doze::detail
