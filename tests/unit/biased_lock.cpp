#include "os/biased_lock.hpp"

#include <doctest/doctest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <mutex>
#include <thread>

#include "unit/child_process.hpp"

namespace doze::detail {
namespace {

/// Increments a counter under `lock` from this thread and a new one. Returns whether no increment
/// was lost.
bool increment_concurrently(biased_lock& lock) {
  constexpr int increment_count = 20'000;
  volatile int count = 0;
  const auto increment = [&] {
    for (int i = 0; i < increment_count; ++i) {
      const std::scoped_lock guard{lock};
      count = count + 1;
    }
  };
  std::jthread other{increment};
  increment();
  other.join();
  return count == 2 * increment_count;
}

/// Makes membarrier() fail with EPERM in this thread and those that it starts later.
bool deny_membarrier() {
  std::array<sock_filter, 4> instructions{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{instructions.size(), instructions.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) {
    std::perror("installing the seccomp filter");
    return false;
  }
  return syscall(SYS_membarrier, 0, 0, 0) == -1 && errno == EPERM;
}

}  // namespace

TEST_CASE("biased_lock excludes a second thread that arrives at any time") {
  for (int round = 0; round < 100; ++round) {
    biased_lock lock;
    REQUIRE(increment_concurrently(lock));
    REQUIRE(!lock.is_locked());
  }
}

TEST_CASE("biased_lock::try_lock fails while another thread holds the lock") {
  biased_lock lock;
  const auto try_lock_in_new_thread = [&] {
    bool is_acquired = false;
    std::jthread{[&] {
      is_acquired = std::unique_lock{lock, std::try_to_lock}.owns_lock();
    }}.join();
    return is_acquired;
  };
  REQUIRE(lock.try_lock());
  CHECK(lock.is_locked());
  lock.unlock();
  CHECK(try_lock_in_new_thread());
  const std::scoped_lock guard{lock};
  CHECK(!try_lock_in_new_thread());
}

TEST_CASE("biased_lock excludes a second thread if membarrier fails") {
  bool has_bias = false;
  SUBCASE("from the start") {}
  SUBCASE("after the bias was granted") { has_bias = true; }
  const test::child_result result = test::run_in_child([&] {
    std::array<biased_lock, 10> locks;
    for (biased_lock& lock : locks) {
      if (has_bias) const std::scoped_lock guard{lock};
    }
    return deny_membarrier() && std::ranges::all_of(locks, increment_concurrently);
  });
  INFO(result.error_output);
  CHECK(result.has_succeeded);
}

}  // namespace doze::detail
