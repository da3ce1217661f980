// The handler-independent parts of RDMA operations, which the compiled library uses.
#pragma once

#include <sys/socket.h>

#include <atomic>
#include <boost/intrusive/list_hook.hpp>
#include <chrono>
#include <span>
#include <tuple>

#include <doze/detail/operation.hpp>
#include <doze/rdma/memory_region.hpp>
#include <doze/rdma/types.hpp>

namespace doze::detail::verbs {

class completion_poller;
class connection_state;
class operation_owner;

template <class Tag>
using operation_hook =
    boost::intrusive::list_base_hook<boost::intrusive::tag<Tag>,
                                     boost::intrusive::link_mode<boost::intrusive::normal_link>>;

/// Links an operation into one of its owner's queues.
using owner_list_hook = operation_hook<operation_owner>;
/// Links an operation into the poller's list of all pending operations.
using pending_list_hook = operation_hook<completion_poller>;

class rdma_op : public operation, public owner_list_hook, public pending_list_hook {
 public:
  DOZE_API void cancel(cancellation type);
  [[nodiscard]] std::tuple<error_code> take_results() const noexcept { return {error}; }

  error_code error;
  const char* function_name = nullptr;  // The initiating function, for error messages.
  bool is_cancellable = false;          // The handler has a connected cancellation slot.

  // Set while the operation is pending. All but `poller` are guarded by the poller's lock.
  std::atomic<completion_poller*> poller = nullptr;
  operation_owner* owner = nullptr;
  const char* description = nullptr;
  std::size_t byte_count = 0;
  std::chrono::steady_clock::time_point start_time;

 protected:
  ~rdma_op() = default;
};

class poll_op : public rdma_op {
 public:
  explicit poll_op(std::span<ibv_wc> destination) noexcept : entries(destination) {}
  // NOLINTNEXTLINE(*-shadowing-base-method): handler_op calls it statically.
  [[nodiscard]] auto take_results() const noexcept { return std::tuple{error, entry_count}; }

  std::span<ibv_wc> entries;
  std::size_t entry_count = 0;

 protected:
  ~poll_op() = default;
};

class event_op : public rdma_op {
 public:
  // NOLINTNEXTLINE(*-shadowing-base-method): handler_op calls it statically.
  [[nodiscard]] auto take_results() const noexcept { return std::tuple{error, event}; }

  rdma::device_event event;

 protected:
  ~event_op() = default;
};

enum class work_kind : unsigned char {
  send,
  receive,
  write,
  write_with_immediate,
  read,
  compare_and_swap,
  fetch_and_add,
  disconnect,
};

struct work_request {
  work_kind kind;
  // NOLINTBEGIN(readability-redundant-member-init): initializer lists omit these members.
  rdma::buffer local{};
  rdma::remote_buffer remote{};
  // NOLINTEND(readability-redundant-member-init)
  std::uint64_t operand = 0;  // Immediate data, the addend, or the value to compare with.
  std::uint64_t swap_value = 0;
};

/// How far a transfer has progressed, which determines whether it can be aborted.
enum class work_state : unsigned char {
  queued,            ///< Nothing has been posted for it.
  bounced,           ///< A receive that waits for the message of a posted bounce buffer.
  partially_posted,  ///< A send of which some fragments have been posted.
  posted,            ///< The device has all its work requests.
};

class work_op : public rdma_op {
 public:
  explicit work_op(work_request work) noexcept : request(std::move(work)) {}

  work_request request;
  work_state state = work_state::queued;
  std::size_t processed_bytes = 0;  // Of a message that is copied or fragmented.
  rdma::message received;
  std::uint64_t previous_value = 0;  // The result of an atomic operation.

 protected:
  ~work_op() = default;
};

class receive_op : public work_op {
 public:
  using work_op::work_op;
  // NOLINTNEXTLINE(*-shadowing-base-method): handler_op calls it statically.
  [[nodiscard]] auto take_results() const noexcept { return std::tuple{error, received}; }

 protected:
  ~receive_op() = default;
};

class atomic_op : public work_op {
 public:
  using work_op::work_op;
  // NOLINTNEXTLINE(*-shadowing-base-method): handler_op calls it statically.
  [[nodiscard]] auto take_results() const noexcept { return std::tuple{error, previous_value}; }

 protected:
  ~atomic_op() = default;
};

enum class control_kind : unsigned char { resolve, connect, accept, wait_disconnect };

struct control_request {
  control_kind kind;
  // NOLINTNEXTLINE(readability-redundant-member-init): initializer lists omit this member.
  std::span<const std::byte> private_data{};
  sockaddr_storage peer_address{};  // AF_UNSPEC unless `kind` is resolve or connect.
};

class control_op : public rdma_op {
 public:
  explicit control_op(const control_request& control) noexcept : request(control) {}

  control_request request;

 protected:
  ~control_op() = default;
};

/// Waits for a connection request.
class accept_op : public rdma_op {
 public:
  connection_state* target = nullptr;  // A new connection, which the derived class owns.

 protected:
  ~accept_op() = default;
};

}  // namespace doze::detail::verbs
