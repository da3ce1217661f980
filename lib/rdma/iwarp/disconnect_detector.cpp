#include "rdma/iwarp/disconnect_detector.hpp"

#include <poll.h>

namespace doze::detail::verbs {

disconnect_detector::disconnect_detector(rdma_cm_id& id) noexcept
    : id_(id), original_channel_(id.channel), private_channel_(rdma_create_event_channel()) {
  if (private_channel_ && rdma_migrate_id(&id_, private_channel_.get()) != 0) {
    private_channel_.reset();
  }
}

disconnect_detector::~disconnect_detector() {
  // The identifier must not outlive its channel, so the channel is leaked if migration fails.
  if (private_channel_ && rdma_migrate_id(&id_, original_channel_) != 0) {
    static_cast<void>(private_channel_.release());
  }
}

bool disconnect_detector::wait_for_disconnect(duration timeout) noexcept {
  // ppoll ignores a negative descriptor.
  pollfd descriptor{private_channel_ ? private_channel_->fd : -1, POLLIN, 0};
  const timespec native_timeout{timeout / 1s, (timeout % 1s).count()};
  rdma_cm_event* event = nullptr;
  if (ppoll(&descriptor, 1, &native_timeout, nullptr) <= 0 ||
      rdma_get_cm_event(private_channel_.get(), &event) != 0) {
    return false;
  }
  const rdma_cm_event_type type = event->event;
  rdma_ack_cm_event(event);
  return type == RDMA_CM_EVENT_DISCONNECTED || type == RDMA_CM_EVENT_DEVICE_REMOVAL;
}

}  // namespace doze::detail::verbs
