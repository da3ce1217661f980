#include "transport/arming_session.hpp"

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <new>

#include "transport/progress_events.hpp"

namespace doze::detail {
namespace {

constinit std::mutex queues_mutex;
constinit thread_local bool is_in_arm = false;

// Never destroyed, because MPI may be finalized after static objects are.
std::vector<native_queue>& get_queues() {
  static auto* const queues = new std::vector<native_queue>;
  return *queues;
}

/// Arming may poll the queue through an interposed function, as fi_trywait() does. Such a poll must
/// neither run the poll hook nor arm a queue, because the caller holds `queues_mutex`.
arm_result arm_without_hooks(const native_queue& queue) noexcept {
  const std::uint32_t poll_count = std::exchange(thread_progress.polls_until_hook, UINT32_MAX);
  is_in_arm = true;
  const arm_result result = queue.arm(queue);
  is_in_arm = false;
  thread_progress.polls_until_hook = poll_count;
  return result;
}

mpi::wake_mechanism describe_queues(std::string_view mechanism, bool is_built, const char* object) {
  if (!is_built) return {mechanism, false, "doze was built without its headers"};
  bool is_used = false;
  for (const native_queue& queue : get_queues()) {
    if (queue.mechanism != mechanism) continue;
    if (queue.descriptor < 0) return {mechanism, false, queue.failure};
    is_used = true;
  }
  return {mechanism, is_used,
          (is_used ? "the descriptor of MPI's " : "MPI has no ") + std::string{object}};
}

}  // namespace

void register_queue(const native_queue& queue) {
  const std::scoped_lock lock{queues_mutex};
  get_queues().push_back(queue);
}

void unregister_queue(const void* handle) noexcept {
  const std::scoped_lock lock{queues_mutex};
  std::erase_if(get_queues(), [&](const native_queue& queue) { return queue.handle == handle; });
}

void arming_session::begin() noexcept {
  armed_queues_.clear();
  descriptors_.clear();
  result_ = arm_result::armed;
  socket_poll_count_ = 0;
  thread_progress.session = this;
}

/// `busy` takes precedence, because it calls for another attempt.
void arming_session::add_result(arm_result result) noexcept {
  if (result_ != arm_result::busy && result != arm_result::armed) result_ = result;
}

void arming_session::arm(const native_queue& queue) {
  armed_queues_.push_back(queue.handle);
  const arm_result result =
      queue.descriptor < 0 ? arm_result::unavailable : arm_without_hooks(queue);
  if (result != arm_result::unavailable) descriptors_.push_back({queue.descriptor, POLLIN, 0});
  add_result(result);
}

void arming_session::on_queue_poll(const void* handle) noexcept try {
  if (is_in_arm || std::ranges::contains(armed_queues_, handle)) return;
  const std::scoped_lock lock{queues_mutex};
  const auto queue = std::ranges::find(get_queues(), handle, &native_queue::handle);
  // A library below MPI, such as UCC or HCOLL, may poll a worker of its own, with no descriptor.
  queue == get_queues().end() ? add_result(arm_result::unavailable) : arm(*queue);
} catch (const std::bad_alloc&) {
  add_result(arm_result::unavailable);
}

void arming_session::on_socket_poll(std::span<const pollfd> descriptors, bool has_event) noexcept {
  ++socket_poll_count_;
  if (has_event) add_result(arm_result::busy);
  const auto is_equal = [](const pollfd& left, const pollfd& right) {
    return left.fd == right.fd && left.events == right.events;
  };
  if (!std::ranges::search(descriptors_, descriptors, is_equal).empty()) return;
  const int saved_errno = errno;
  try {
    descriptors_.insert(descriptors_.end(), descriptors.begin(), descriptors.end());
  } catch (const std::bad_alloc&) {
    add_result(arm_result::unavailable);
  }
  errno = saved_errno;
}

// Arming may take in a message that no receive has matched. Only over TCP does on_socket_poll()
// observe that.
void arming_session::clear_self_signal(const native_queue& queue, bool is_concurrent) noexcept {
  if (!queue.can_clear_self_signal || !is_polling_sockets() || result_ != arm_result::armed) return;
  pollfd signal{queue.descriptor, POLLIN, 0};
  const timespec no_wait{};
  if (ppoll(&signal, 1, &no_wait, nullptr) <= 0 || is_concurrent) return;
  if (arm_without_hooks(queue) != arm_result::armed) add_result(arm_result::busy);
}

transport::arm_outcome arming_session::end(bool is_concurrent) noexcept {
  try {
    const std::scoped_lock lock{queues_mutex};
    for (const native_queue& queue : get_queues()) {
      if (std::ranges::contains(armed_queues_, queue.handle)) {
        clear_self_signal(queue, is_concurrent);
      } else {
        is_concurrent ? add_result(arm_result::unavailable) : arm(queue);
      }
    }
  } catch (const std::bad_alloc&) {
    add_result(arm_result::unavailable);
  }
  thread_progress.session = nullptr;
  if (armed_queues_.empty() && !is_polling_sockets()) add_result(arm_result::unavailable);
  merge_duplicates();
  return {result_, descriptors_};
}

void arming_session::merge_duplicates() noexcept {
  std::ranges::sort(descriptors_, {}, &pollfd::fd);
  for (std::size_t i = 1; i < descriptors_.size(); ++i) {
    pollfd& previous = descriptors_[i - 1];
    if (previous.fd != descriptors_[i].fd) continue;
    descriptors_[i].events = static_cast<short>(descriptors_[i].events | previous.events);
    previous.fd = -1;
  }
  std::erase_if(descriptors_, [](const pollfd& entry) { return entry.fd < 0; });
}

std::vector<mpi::wake_mechanism> arming_session::list_mechanisms() const {
  const std::scoped_lock lock{queues_mutex};
  return {describe_queues("ucx", DOZE_WITH_UCX != 0, "UCX worker"),
          describe_queues("libfabric", DOZE_WITH_LIBFABRIC != 0, "libfabric completion queue"),
          {"sockets", is_polling_sockets(),
           is_polling_sockets() ? "the descriptors that MPI polls on every test"
                                : "MPI is not polling any socket"}};
}

}  // namespace doze::detail
