#pragma once

#include <atomic>
#include <cstdint>

#include <doze/detail/config.hpp>

namespace doze::detail {

/// A lock that costs no atomic read-modify-write until a second thread uses it. An operation takes
/// six locks between initiation and completion, and mutexes would double a small message's latency.
///
/// The first thread becomes the bias owner, and locks with a plain store. The second thread revokes
/// the bias permanently: it makes the kernel run a memory barrier on every CPU of the process, and
/// waits until the owner has unlocked. From then on all threads use one atomic flag.
class DOZE_API biased_lock {
 public:
  void lock() noexcept {
    if (!try_lock_biased()) lock_unbiased();
  }

  /// Also fails if another thread is waiting, so that polling cannot starve that thread.
  bool try_lock() noexcept { return try_lock_biased() || try_lock_unbiased(); }

  void unlock() noexcept {
    (is_holder_biased_ ? is_locked_by_owner_ : is_locked_).store(false, std::memory_order_release);
  }

  /// Whether any thread holds the lock. For assertions.
  [[nodiscard]] bool is_locked() const noexcept { return is_locked_by_owner_ || is_locked_; }

 private:
  static constexpr std::uintptr_t unowned = 0;
  static constexpr std::uintptr_t revoked = 1;

  static std::uintptr_t get_thread_id() noexcept {
    return reinterpret_cast<std::uintptr_t>(__builtin_thread_pointer());
  }

  bool try_lock_biased() noexcept {
    if (bias_owner_.load(std::memory_order_relaxed) != get_thread_id()) return false;
    is_locked_by_owner_.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);  // Pairs with the kernel's barrier.
    if (bias_owner_.load(std::memory_order_acquire) == get_thread_id()) {
      is_holder_biased_ = true;
      return true;
    }
    is_locked_by_owner_.store(false, std::memory_order_release);
    return false;
  }

  void lock_unbiased() noexcept;
  bool try_lock_unbiased() noexcept;
  void update_bias() noexcept;

  std::atomic<std::uintptr_t> bias_owner_ = unowned;
  std::atomic<unsigned> waiter_count_ = 0;
  std::atomic<bool> is_locked_by_owner_ = false;
  std::atomic<bool> is_locked_ = false;
  bool is_holder_biased_ = false;
};

}  // namespace doze::detail
