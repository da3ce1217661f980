#include "rdma/cm/cm_channel.hpp"

#include <netdb.h>

#include <array>

#include "policy/rdma_tuning.hpp"

namespace doze::detail::verbs {
namespace {

cm_event copy_cm_event(const rdma_cm_event& event) {
  const rdma_conn_param& parameters = event.param.conn;
  const auto* data = static_cast<const std::byte*>(parameters.private_data);
  return {event.event,
          event.status,
          event.id,
          parameters.responder_resources,
          parameters.initiator_depth,
          {data, data + (data != nullptr ? parameters.private_data_len : 0)}};
}

}  // namespace

std::shared_ptr<cm_channel> cm_channel::get_instance(completion_poller& owner) {
  return owner.get_shared<cm_channel>(nullptr, [&] { return std::make_shared<cm_channel>(owner); });
}

cm_channel::cm_channel(completion_poller& owner)
    : event_reader(owner, native->fd), nonblocking_(set_nonblocking(native->fd)) {}

unique_cm_id cm_channel::create_id(cm_listener& listener) {
  rdma_cm_id* id = nullptr;
  check_cm_result(rdma_create_id(native.get(), &id, &listener, RDMA_PS_TCP), "rdma_create_id");
  return unique_cm_id{id};
}

void cm_channel::read_events(bool is_readable) {
  for (int count = 0; is_readable && count < rdma_tuning::max_cm_events_per_slice; ++count) {
    rdma_cm_event* native_event = nullptr;
    if (rdma_get_cm_event(native.get(), &native_event) != 0) return;
    // The temporary acknowledges the event before the listener runs.
    cm_event event = copy_cm_event(*native_ptr<rdma_cm_event, rdma_ack_cm_event>{native_event});
    // The identifier of a connection request inherits the context of the listening identifier.
    static_cast<cm_listener*>(event.id->context)->on_cm_event(event);
  }
}

std::string format_address(const sockaddr_storage& address) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (getnameinfo(reinterpret_cast<const sockaddr*>(&address), sizeof address, host.data(),
                  host.size(), port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return "(invalid address)";
  }
  return address.ss_family == AF_INET6 ? std::format("[{}]:{}", host.data(), port.data())
                                       : std::format("{}:{}", host.data(), port.data());
}

}  // namespace doze::detail::verbs
