#include <array>
#include <cstdint>
#include <new>
#include <utility>

#include <doze/detail/operation.hpp>

#include "policy/tuning.hpp"

#if __has_include(<sanitizer/asan_interface.h>)  // Clang packages it apart from the compiler.
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(address, bytes)
#endif

namespace doze::detail {
namespace {

constexpr std::size_t size_granularity = 32;
constexpr std::size_t size_class_count = 32;

struct free_block {
  free_block* next;
};

struct thread_cache {
  std::array<free_block*, size_class_count> free_lists;
  std::size_t free_capacity;
  bool is_initialized;
};

// Trivial, so that an access needs no initialization guard, and is valid while the thread's
// other objects are destroyed.
[[gnu::tls_model("initial-exec")]] constinit thread_local thread_cache cache{};

constexpr std::size_t get_size_class(std::size_t bytes) {
  return (bytes + size_granularity - 1) / size_granularity;
}

void* pop_block(std::size_t index) noexcept {
  free_block* block = cache.free_lists[index];
  ASAN_UNPOISON_MEMORY_REGION(block, index * size_granularity);
  cache.free_lists[index] = block->next;
  cache.free_capacity += index * size_granularity;
  return block;
}

struct cache_owner {
  cache_owner() noexcept { cache.free_capacity = tuning::max_pool_bytes; }
  ~cache_owner() {
    for (std::size_t index = 0; index < size_class_count; ++index) {
      while (cache.free_lists[index] != nullptr) ::operator delete(pop_block(index));
    }
    cache.free_capacity = 0;
  }
};

}  // namespace

void* allocate_operation(std::size_t bytes) {
  const std::size_t index = get_size_class(bytes);
  if (index < size_class_count && cache.free_lists[index] != nullptr) return pop_block(index);
  if (!std::exchange(cache.is_initialized, true)) {
    static thread_local const cache_owner owner;
  }
  return ::operator new(index * size_granularity);
}

void deallocate_operation(void* block, std::size_t bytes) noexcept {
  const std::size_t index = get_size_class(bytes);
  if (index >= size_class_count || cache.free_capacity < index * size_granularity)
    return ::operator delete(block);
  cache.free_capacity -= index * size_granularity;
  cache.free_lists[index] = new (block) free_block{cache.free_lists[index]};
  // The link stays readable for the leak checker.
  ASAN_POISON_MEMORY_REGION(cache.free_lists[index] + 1,
                            index * size_granularity - sizeof(free_block));
}

}  // namespace doze::detail
