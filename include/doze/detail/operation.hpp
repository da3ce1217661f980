// The part of an operation that compiled code sees.
#pragma once

#include <boost/intrusive/slist_hook.hpp>
#include <cstddef>
#include <memory>
#include <utility>

#include <doze/detail/config.hpp>

namespace doze::detail {

/// The most disruptive type of Asio's cancellation that a signal permits.
enum class cancellation : unsigned char {
  total,     ///< The operation may be aborted only if it has had no side effects.
  partial,   ///< It may have had side effects, if the handler can tell which.
  terminal,  ///< It may have had any side effects.
};

class operation {
 public:
  operation() = default;
  operation(const operation&) = delete;
  operation& operator=(const operation&) = delete;

  /// Frees the operation and invokes its handler.
  virtual void complete() = 0;
  /// Frees the operation and its handler, without invoking the handler.
  virtual void destroy() noexcept = 0;

  using hook = boost::intrusive::slist_member_hook<
      boost::intrusive::link_mode<boost::intrusive::normal_link>>;
  hook queue_hook;  ///< For the scheduler's queue of completed operations.

 protected:
  ~operation() = default;
};

struct operation_deleter {
  void operator()(operation* op) const noexcept { op->destroy(); }
};
template <class Operation>
using operation_ptr = std::unique_ptr<Operation, operation_deleter>;

// Per-thread free lists. Asio's own cache holds two blocks, too few for a window of operations.
DOZE_API void* allocate_operation(std::size_t bytes);
DOZE_API void deallocate_operation(void* block, std::size_t bytes) noexcept;

/// A base class, with which `new Self` allocates from those lists.
template <class Self>
struct pooled {  // NOLINT(bugprone-crtp-constructor-accessibility): it has no state.
  static void* operator new(std::size_t bytes) { return allocate_operation(bytes); }
  static void operator delete(void* block) noexcept { deallocate_operation(block, sizeof(Self)); }
};

template <class T>
struct pool_allocator {
  using value_type = T;

  pool_allocator() = default;
  template <class U>
  explicit pool_allocator(const pool_allocator<U>& /*other*/) noexcept {}

  T* allocate(std::size_t n) {
    if constexpr (is_over_aligned()) return std::allocator<T>{}.allocate(n);
    return static_cast<T*>(allocate_operation(n * sizeof(T)));
  }
  void deallocate(T* p, std::size_t n) noexcept {
    if constexpr (is_over_aligned()) return std::allocator<T>{}.deallocate(p, n);
    deallocate_operation(p, n * sizeof(T));
  }

  friend bool operator==(const pool_allocator&, const pool_allocator&) = default;

 private:
  static constexpr bool is_over_aligned() { return alignof(T) > alignof(std::max_align_t); }
};

}  // namespace doze::detail
