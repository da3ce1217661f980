// Observes the descriptors that MPI polls. It changes no call.
#undef _FORTIFY_SOURCE  // The fortified headers define poll() themselves.

#include <sys/epoll.h>

#include <array>
#include <atomic>

#include "transport/arming_session.hpp"
#include "transport/interposition.hpp"
#include "transport/progress_events.hpp"

namespace doze::detail {
namespace {

/// Other libraries can call the functions below before this library's constructors have run.
template <class Function>
Function* resolve(std::atomic<Function*>& cache, const char* name) noexcept {
  Function* function = cache.load(std::memory_order_relaxed);
  if (function == nullptr) cache = function = find_next_function<Function>(name, "libc.so.6");
  return function;
}

// The types are spelled out, because the C library's declarations have attributes.
constinit std::atomic<int (*)(pollfd*, nfds_t, int)> next_poll;
constinit std::atomic<int (*)(int, epoll_event*, int, int)> next_epoll_wait;

/// A signal handler may call poll(), and must not call dlsym().
[[gnu::constructor]] void resolve_early() { resolve(next_poll, "poll"); }

bool is_mpi_poll(int timeout) noexcept {
  return timeout == 0 && (inside_doze || current_call != nullptr);
}

int record_socket_poll(std::span<const pollfd> descriptors, int ready_count) noexcept {
  ++thread_progress.socket_poll_count;
  thread_progress.event_count += ready_count > 0 ? 1 : 0;
  if (arming_session* session = thread_progress.session) {
    session->on_socket_poll(descriptors, ready_count != 0);
  }
  return ready_count;
}

}  // namespace
}  // namespace doze::detail

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved.

DOZE_API int poll(pollfd* descriptors, nfds_t count, int timeout) {
  using namespace doze::detail;
  auto* const next = resolve(next_poll, "poll");
  if (!is_mpi_poll(timeout)) return next(descriptors, count, timeout);
  return record_socket_poll({descriptors, count}, next(descriptors, count, timeout));
}

DOZE_API int epoll_wait(int epoll, epoll_event* events, int max_events, int timeout) {
  using namespace doze::detail;
  auto* const next = resolve(next_epoll_wait, "epoll_wait");
  if (!is_mpi_poll(timeout)) return next(epoll, events, max_events, timeout);
  return record_socket_poll(std::array{pollfd{epoll, POLLIN, 0}},
                            next(epoll, events, max_events, timeout));
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
