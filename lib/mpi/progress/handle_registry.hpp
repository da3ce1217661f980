#pragma once

#include <atomic>
#include <boost/unordered/unordered_flat_map.hpp>
#include <deque>
#include <memory>

#include "mpi/progress/comm_info.hpp"
#include "mpi/wakeup/wakeup_protocol.hpp"

namespace doze::detail {

/// What the handles of the program's own MPI calls stand for. It reports each request to the
/// wake-up protocol from its start until the program completes it. Needs the engine's lock.
class handle_registry {
 public:
  using shared_info = std::shared_ptr<const comm_info>;

  explicit handle_registry(wakeup_protocol& protocol) noexcept : protocol_(protocol) {}

  /// Returns null for MPI_COMM_NULL.
  const shared_info& get_info(MPI_Comm comm) {
    return comm == last_comm_ ? last_info_ : find_info(comm);
  }
  void remove_communicator(MPI_Comm comm) noexcept;

  std::size_t get_byte_count(MPI_Count count, MPI_Datatype datatype) noexcept {
    if (count <= 0) return 0;
    if (datatype != last_datatype_) find_size(datatype);
    return static_cast<std::size_t>(count) * last_size_;
  }
  /// A freed handle may be reused for a datatype of another size.
  void clear_datatype_cache() noexcept { find_size(MPI_DATATYPE_NULL); }

  /// `send` is the other half of a request that both sends and receives.
  void start_request(MPI_Request request, const shared_operation& operation,
                     const shared_operation& send = {});
  void add_persistent(MPI_Request request, const shared_operation& operation, shared_info comm);
  void start_persistent(MPI_Request request);
  void mark_cancelled(MPI_Request request) noexcept;
  /// A wait or a test has completed `request`. `status` may be null unless needs_status().
  void complete_request(MPI_Request request, const MPI_Status* status, bool has_succeeded) noexcept;
  /// The handle is no longer valid. An operation that is still active goes on.
  void free_request(MPI_Request request) noexcept;

  [[nodiscard]] bool is_active(MPI_Request request) const noexcept {
    return requests_.contains(request);
  }
  [[nodiscard]] bool is_known(MPI_Request request) const noexcept {
    return request == MPI_REQUEST_NULL || is_active(request) || persistent_.contains(request);
  }
  /// Whether only the status of some request can tell whose message it received. Needs no lock.
  [[nodiscard]] bool needs_status() const noexcept {
    return status_request_count_.load(std::memory_order_relaxed) != 0;
  }

  /// `source` is a world rank.
  void add_message(MPI_Message message, int source) { messages_[message] = source; }
  /// Returns the receive of a matched message.
  shared_operation take_message(MPI_Message message) noexcept;

  void add_window(MPI_Win window, MPI_Comm comm);
  void remove_window(MPI_Win window) noexcept;
  void add_file(MPI_File file, MPI_Comm comm) { files_[file] = get_info(comm); }
  void remove_file(MPI_File file) noexcept { files_.erase(file); }
  // These return null for a handle that no wrapper has seen.
  [[nodiscard]] const comm_info* find_window(MPI_Win window) const noexcept {
    const auto entry = windows_.find(window);
    return entry != windows_.end() ? entry->second.get() : nullptr;
  }
  [[nodiscard]] const comm_info* find_file(MPI_File file) const noexcept {
    const auto entry = files_.find(file);
    return entry != files_.end() ? entry->second.get() : nullptr;
  }

 private:
  struct active_request {
    shared_operation operation;
    int send_peer = shared_operation::any_member;
    unsigned duplicate_count = 0;  ///< Later requests with the same handle.
    bool is_cancelled = false;
    bool needs_status = false;
  };

  using duplicate = std::pair<MPI_Request, active_request>;

  struct persistent_request {
    shared_operation operation;
    shared_info comm;  // The program may free the communicator.
  };

  const shared_info& find_info(MPI_Comm comm);
  void find_size(MPI_Datatype datatype) noexcept;
  void require_status(active_request& request) noexcept;

  wakeup_protocol& protocol_;
  MPI_Comm last_comm_ = MPI_COMM_NULL;
  shared_info last_info_;
  MPI_Datatype last_datatype_ = MPI_DATATYPE_NULL;
  std::size_t last_size_ = 0;
  std::atomic<unsigned> status_request_count_ = 0;
  boost::unordered_flat_map<MPI_Comm, shared_info> communicators_;
  boost::unordered_flat_map<MPI_Request, active_request> requests_;
  // MPI returns one handle for all requests that are complete from the start. It may also give a
  // handle to one thread before another has reported that it freed it. Oldest first.
  std::deque<duplicate> duplicates_;
  boost::unordered_flat_map<MPI_Request, persistent_request> persistent_;
  boost::unordered_flat_map<MPI_Message, int> messages_;
  boost::unordered_flat_map<MPI_Win, shared_info> windows_;
  boost::unordered_flat_map<MPI_File, shared_info> files_;
};

}  // namespace doze::detail
