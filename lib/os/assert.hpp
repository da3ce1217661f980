#pragma once

#include <cstdio>
#include <cstdlib>
#include <source_location>

namespace doze::detail {

[[noreturn]] inline void fail_assertion(
    const char* condition,
    std::source_location location = std::source_location::current()) noexcept {
  // NOLINTNEXTLINE(modernize-use-std-print): this must neither allocate nor throw.
  static_cast<void>(std::fprintf(stderr, "doze: %s:%u: assertion failed: %s\n",
                                 location.file_name(), location.line(), condition));
  std::abort();
}

}  // namespace doze::detail

/// Checks an invariant unless NDEBUG is defined, and in every build with a sanitizer. Otherwise the
/// condition is compiled and not evaluated.
#if !defined(NDEBUG) || defined(DOZE_ENABLE_ASSERTIONS)
#define DOZE_ASSERT(...) ((__VA_ARGS__) ? void() : ::doze::detail::fail_assertion(#__VA_ARGS__))
#else
#define DOZE_ASSERT(...) static_cast<void>(sizeof(!(__VA_ARGS__)))
#endif
