#include "rdma/iwarp/abandoned_connects.hpp"

#include <map>
#include <mutex>

namespace doze::detail::verbs {
namespace {

struct abandoned_connect_table {
  unique_cm_event_channel event_channel = create_cm_event_channel();
  nonblocking_guard nonblocking = set_nonblocking(event_channel->fd);
  std::map<rdma_cm_id*, abandoned_connect> requests;
};

constinit std::mutex table_mutex;
// A raw pointer, because destroying the table at exit would block until the peers respond.
constinit abandoned_connect_table* table = nullptr;

}  // namespace

void defer_destroy(abandoned_connect request) noexcept {
  const std::scoped_lock lock{table_mutex};
  static_cast<void>(catch_error([&] {
    if (table == nullptr) table = new abandoned_connect_table;
    rdma_cm_id* id = request.id.get();
    // Unread events migrate with the identifier.
    check_cm_result(rdma_migrate_id(id, table->event_channel.get()), "rdma_migrate_id");
    table->requests.emplace(id, std::move(request));
  }));
}

void destroy_answered_connects() noexcept {
  const std::scoped_lock lock{table_mutex};
  if (table == nullptr) return;
  rdma_cm_event* event = nullptr;
  while (rdma_get_cm_event(table->event_channel.get(), &event) == 0) {
    rdma_cm_id* id = event->id;
    rdma_ack_cm_event(event);
    table->requests.erase(id);
  }
  if (table->requests.empty()) delete std::exchange(table, nullptr);
}

}  // namespace doze::detail::verbs
