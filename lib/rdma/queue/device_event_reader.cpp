#include "rdma/queue/device_event_reader.hpp"

#include "policy/rdma_tuning.hpp"

namespace doze::detail::verbs {
namespace {

rdma::device_event copy_device_event(const ibv_async_event& event) noexcept {
  rdma::device_event copy{.type = event.event_type};
  switch (event.event_type) {
    case IBV_EVENT_CQ_ERR: copy.object = event.element.cq; break;
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_SQ_DRAINED:
    case IBV_EVENT_PATH_MIG:
    case IBV_EVENT_PATH_MIG_ERR:
    case IBV_EVENT_QP_LAST_WQE_REACHED: copy.object = event.element.qp; break;
    case IBV_EVENT_SRQ_ERR:
    case IBV_EVENT_SRQ_LIMIT_REACHED: copy.object = event.element.srq; break;
    case IBV_EVENT_WQ_FATAL: copy.object = event.element.wq; break;
    case IBV_EVENT_DEVICE_FATAL: break;
    default: copy.port = event.element.port_num;
  }
  return copy;
}

}  // namespace

/// The readers of each device context in the process. Its mutex is taken after a poller's lock.
struct device_event_reader::registry {
  struct entry {
    explicit entry(int descriptor) : nonblocking(set_nonblocking(descriptor)) {}

    nonblocking_guard nonblocking;
    std::vector<device_event_reader*> readers;
  };

  static registry& get_instance() {
    // Never destroyed, because a queue may have static storage duration.
    static auto* instance = new registry;
    return *instance;
  }

  std::mutex mutex;
  std::map<ibv_context*, entry> devices;
};

std::shared_ptr<device_event_reader> device_event_reader::get_instance(completion_poller& owner,
                                                                       ibv_context* context) {
  return owner.get_shared<device_event_reader>(
      context, [&] { return std::make_shared<device_event_reader>(owner, context); });
}

device_event_reader::device_event_reader(completion_poller& owner, ibv_context* context)
    : event_reader(owner, context->async_fd), context_(context) {
  registry& shared = registry::get_instance();
  const std::scoped_lock lock{shared.mutex};
  shared.devices.try_emplace(context, context->async_fd).first->second.readers.push_back(this);
}

device_event_reader::~device_event_reader() {
  registry& shared = registry::get_instance();
  const std::scoped_lock lock{shared.mutex};
  auto& readers = shared.devices.find(context_)->second.readers;
  std::erase(readers, this);
  if (readers.empty()) shared.devices.erase(context_);
}

void device_event_reader::add_listener(device_event_listener& listener) {
  // An earlier event must not reach a new object that reuses the address of a destroyed one.
  deliver_events();
  listeners_.insert(&listener);
}

void device_event_reader::read_events(bool is_readable) {
  if (is_readable) broadcast_events();
  deliver_events();
}

void device_event_reader::broadcast_events() {
  registry& shared = registry::get_instance();
  const std::scoped_lock lock{shared.mutex};
  for (int count = 0; count < rdma_tuning::max_device_events_per_slice; ++count) {
    ibv_async_event event{};
    if (ibv_get_async_event(context_, &event) != 0) return;
    const rdma::device_event copy = copy_device_event(event);
    ibv_ack_async_event(&event);
    for (device_event_reader* reader : shared.devices.at(context_).readers) {
      reader->queued_events_.push_back(copy);
      if (!reader->has_queued_events_.exchange(true) && reader != this) {
        reader->poller_.get_scheduler().wake();
      }
    }
  }
}

void device_event_reader::deliver_events() {
  DOZE_ASSERT(poller_.is_locked());
  if (!has_queued_events_.load()) return;
  std::vector<rdma::device_event> events;
  {
    const std::scoped_lock lock{registry::get_instance().mutex};
    events.swap(queued_events_);
    has_queued_events_ = false;
  }
  for (const rdma::device_event& event : events) {
    for (device_event_listener* listener : listeners_) listener->on_device_event(event);
  }
}

}  // namespace doze::detail::verbs
