// An allocator that records its allocations, and can be made to throw.
#pragma once

#include <cstddef>
#include <memory>
#include <new>

namespace doze::test {

struct allocation_log {
  int total_count = 0;
  int live_count = 0;
  std::size_t total_bytes = 0;
  bool should_throw = false;
};

template <class T>
struct counting_allocator {
  using value_type = T;

  explicit counting_allocator(allocation_log& target_log) noexcept : log(&target_log) {}
  template <class U>
  counting_allocator(const counting_allocator<U>& other) noexcept : log(other.log) {}

  T* allocate(std::size_t count) {
    if (log->should_throw) throw std::bad_alloc{};
    ++log->total_count;
    ++log->live_count;
    log->total_bytes += count * sizeof(T);
    return std::allocator<T>{}.allocate(count);
  }
  void deallocate(T* pointer, std::size_t count) noexcept {
    --log->live_count;
    std::allocator<T>{}.deallocate(pointer, count);
  }
  friend bool operator==(const counting_allocator&, const counting_allocator&) = default;

  allocation_log* log;
};

}  // namespace doze::test
