// What the interposed functions observe of MPI's polls, for each thread.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

namespace doze::detail {

class arming_session;
struct blocking_call;

struct thread_progress_state {
  std::uint32_t event_count = 0;        ///< Events that MPI has handled and nobody has consumed.
  std::uint32_t socket_poll_count = 0;  ///< MPI's nonblocking calls of poll() and epoll_wait().
  std::uint32_t polls_until_hook = 1;
  arming_session* session = nullptr;  ///< Set while the thread arms the transport's descriptors.
};

[[gnu::tls_model(
    "initial-exec")]] inline constinit thread_local thread_progress_state thread_progress;

/// Set while this thread is in one of doze's own MPI calls.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local bool inside_doze = false;

/// The program's innermost MPI call that this thread is in, if it has a wrapper.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local blocking_call* current_call =
    nullptr;

/// Runs inside MPI's progress loop when `polls_until_hook` reaches zero, and may set that again.
/// `site` describes the interposed function.
using poll_hook_function = void (*)(const char* site) noexcept;
inline constinit std::atomic<poll_hook_function> poll_hook = nullptr;

/// Called after each poll of MPI's.
inline void record_poll(const char* site, std::uint32_t event_count) noexcept {
  thread_progress.event_count += event_count;
  if (--thread_progress.polls_until_hook != 0) return;
  thread_progress.polls_until_hook = 1;
  if (const auto hook = poll_hook.load(std::memory_order_acquire)) hook(site);
}

/// Whether MPI has handled an event on this thread since the last call.
inline bool consume_progress_events() noexcept {
  return std::exchange(thread_progress.event_count, 0) != 0;
}

}  // namespace doze::detail
