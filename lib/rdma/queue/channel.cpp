#include "rdma/queue/channel.hpp"

#include <set>

#include <doze/rdma/detail/interface.hpp>

namespace doze::detail::verbs {
namespace {

/// The channels that a scheduler of this process reads. A second reader would consume its events.
struct channel_registry {
  static channel_registry& get_instance() {
    // Never destroyed, because a channel may have static storage duration.
    static auto* instance = new channel_registry;
    return *instance;
  }

  std::mutex mutex;
  std::set<ibv_comp_channel*> channels;
};

}  // namespace

channel::channel(completion_poller& owner, std::shared_ptr<ibv_comp_channel> handle)
    : channel_handle{std::move(handle)},
      event_reader(owner, native->fd),
      nonblocking_(set_nonblocking(native->fd)) {
  channel_registry& registry = channel_registry::get_instance();
  const std::scoped_lock lock{registry.mutex};
  if (!registry.channels.insert(native.get()).second) {
    throw system_error{make_error(
        errc::in_use, "completion_channel: the ibv_comp_channel is in use by another io_context")};
  }
}

channel::~channel() {
  channel_registry& registry = channel_registry::get_instance();
  const std::scoped_lock lock{registry.mutex};
  registry.channels.erase(native.get());
}

std::shared_ptr<channel> channel::create(completion_poller& owner, ibv_context* context) {
  if (context == nullptr) throw_error(errc::no_device, "completion_channel: ibv_context is null");
  const std::shared_ptr<ibv_comp_channel> handle{
      check_not_null(ibv_create_comp_channel(context), "ibv_create_comp_channel"),
      ibv_destroy_comp_channel};
  return owner.get_shared<channel>(handle.get(),
                                   [&] { return std::make_shared<channel>(owner, handle); });
}

std::shared_ptr<channel> channel::borrow(completion_poller& owner, ibv_comp_channel* handle) {
  if (handle == nullptr) {
    throw_error(convert_errno(EINVAL), "completion_channel: ibv_comp_channel is null");
  }
  return owner.get_shared<channel>(handle, [&] {
    // The aliasing constructor with an empty owner makes a pointer that owns nothing.
    return std::make_shared<channel>(
        owner, std::shared_ptr<ibv_comp_channel>{std::shared_ptr<void>{}, handle});
  });
}

void channel::add_queue(ibv_cq* native_queue, pollable_queue& queue) {
  if (!queues_.emplace(native_queue, &queue).second) {
    throw system_error{make_error(
        errc::in_use, "completion_queue: the ibv_cq is in use by another completion_queue")};
  }
}

void channel::remove_queue(ibv_cq* native_queue, pollable_queue& queue) noexcept {
  const auto found = queues_.find(native_queue);
  if (found != queues_.end() && found->second == &queue) queues_.erase(found);
}

void channel::read_events(bool is_readable) {
  if (!is_readable) return;
  if (queues_.size() != 1) return drain_events();
  // The event can only be for this queue, so defer the read until its handlers have run.
  has_unread_event_ = true;
  poller_.mark_hot(*queues_.begin()->second);
}

void channel::prepare_sleep() {
  if (has_unread_event_) drain_events();
}

void channel::drain_events() {
  has_unread_event_ = false;
  ibv_cq* native_queue = nullptr;
  void* user_context = nullptr;
  while (ibv_get_cq_event(native.get(), &native_queue, &user_context) == 0) {
    const auto found = queues_.find(native_queue);
    if (found == queues_.end()) {
      ibv_ack_cq_events(native_queue, 1);
      continue;
    }
    found->second->on_completion_event();
    // Each arming generates one event. Any further event keeps the descriptor readable.
    if (queues_.size() == 1) return;
  }
}

/// The state behind rdma::completion_channel, which shares the channel with its queues.
class channel_state {
 public:
  channel_state(completion_poller& owner, ibv_context* context)
      : shared_channel(channel::create(owner, context)) {}
  channel_state(completion_poller& owner, ibv_comp_channel* native)
      : shared_channel(channel::borrow(owner, native)) {}

  std::shared_ptr<channel> shared_channel;
};

std::shared_ptr<channel_state> create_channel(scheduler& owner, ibv_context* context) {
  return completion_poller::create_state<channel_state>(owner, context);
}

std::shared_ptr<channel_state> borrow_channel(scheduler& owner, ibv_comp_channel* native) {
  return completion_poller::create_state<channel_state>(owner, native);
}

ibv_comp_channel* get_native_handle(const channel_state& self) noexcept {
  return self.shared_channel->get_native().get();
}

}  // namespace doze::detail::verbs
