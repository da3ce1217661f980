// Replaces operator new with one that counts calls and can fail. Include it once in a program.
#pragma once

#include <atomic>
#include <cstdlib>
#include <new>

namespace doze::test {

/// Counts the calls of the whole process. Neither rdma-core nor the MPI libraries make any.
inline std::atomic<std::size_t> operator_new_call_count = 0;
inline std::atomic<bool> operator_new_should_throw = false;

}  // namespace doze::test

// A sanitizer needs its own operator new, so in a sanitizer build the count stays 0.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

// NOLINTBEGIN(misc-definitions-in-headers): a replacement must not be inline.
[[gnu::noinline]] void* operator new(std::size_t bytes) {
  ++doze::test::operator_new_call_count;
  if (void* memory = doze::test::operator_new_should_throw ? nullptr : std::malloc(bytes))
    return memory;
  throw std::bad_alloc{};
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
  std::free(memory);
}
// NOLINTEND(misc-definitions-in-headers)

#endif
