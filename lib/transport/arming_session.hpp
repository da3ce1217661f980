#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "transport/transport.hpp"

namespace doze::detail {

/// A UCX worker or a libfabric completion queue of MPI's.
struct native_queue {
  std::string_view mechanism;
  void* handle;
  void* parent;
  int descriptor;       ///< Negative if there is none that is known to signal.
  const char* failure;  ///< Why there is none.
  arm_result (*arm)(const native_queue& queue) noexcept;
  /// The reply to a probe signals its descriptor, and arming again is a safe way to clear that.
  bool can_clear_self_signal;
};

// Any thread may call these.
void register_queue(const native_queue& queue);
void unregister_queue(const void* handle) noexcept;

/// Collects the descriptors behind everything that one thread's MPI calls poll before a sleep.
class arming_session {
 public:
  void begin() noexcept;
  transport::arm_outcome end(bool is_concurrent) noexcept;

  /// MPI has polled a queue and found nothing. The first time, this arms it.
  void on_queue_poll(const void* handle) noexcept;
  /// MPI has called poll() or epoll_wait() on `descriptors`.
  void on_socket_poll(std::span<const pollfd> descriptors, bool has_event) noexcept;

  [[nodiscard]] std::vector<mpi::wake_mechanism> list_mechanisms() const;

 private:
  /// Whether MPI polls sockets on every test. Open MPI also does so every few milliseconds on any
  /// transport.
  [[nodiscard]] bool is_polling_sockets() const noexcept { return socket_poll_count_ > 1; }
  void arm(const native_queue& queue);
  void clear_self_signal(const native_queue& queue, bool is_concurrent) noexcept;
  void add_result(arm_result result) noexcept;
  void merge_duplicates() noexcept;

  std::vector<const void*> armed_queues_;
  std::vector<pollfd> descriptors_;
  arm_result result_ = arm_result::unavailable;
  unsigned socket_poll_count_ = 0;
};

}  // namespace doze::detail
