// The polls and wait objects of MPI's libfabric completion queues.
//
// fi_fabric is the only exported function on the way to a queue. The others are called through each
// object's table of operations, so MPI's objects get modified copies of those tables.
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <mutex>
#include <utility>

#include "transport/arming_session.hpp"
#include "transport/interposition.hpp"
#include "transport/progress_events.hpp"

namespace doze::detail {
namespace {

struct fabric_info {
  fid_fabric* fabric;
  bool is_tcp;
  bool signals_arrival;  ///< An arriving message is known to signal a queue's wait object.
};

/// `provider` may name layers on top of the core provider, as in "verbs;ofi_rxm". Others, such as
/// psm2 and psm3, accept FI_WAIT_FD and do not signal it.
bool is_known_to_signal(std::string_view provider) {
  constexpr std::array<std::string_view, 4> providers{"tcp", "net", "verbs", "cxi"};
  return std::ranges::contains(providers, provider.substr(0, provider.find(';')));
}

template <class Table>
struct vtable_patch {
  /// Points `table` at a copy of itself, which lives as long as the process.
  static Table& install(Table*& table, fabric_info owner) {
    static constinit std::mutex mutex;
    static auto* const patches = new std::deque<vtable_patch>;
    const std::scoped_lock lock{mutex};
    vtable_patch& patch = patches->emplace_back();
    std::memcpy(&patch, table, std::min(table->size, offsetof(vtable_patch, original)));
    patch.original = std::exchange(table, &patch.copy);
    patch.info = owner;
    return patch.copy;
  }

  static const vtable_patch& get(const Table* table) noexcept {
    return *reinterpret_cast<const vtable_patch*>(table);
  }

  Table copy;
  std::array<void*, 32> newer_entries;  // Those that this build's headers do not declare.
  Table* original;
  fabric_info info;
};

arm_result arm_queue(const native_queue& queue) noexcept {
  fid* handle = static_cast<fid*>(queue.handle);
  const int code = fi_trywait(static_cast<fid_fabric*>(queue.parent), &handle, 1);
  if (code == 0) return arm_result::armed;
  return code == -FI_EAGAIN ? arm_result::busy : arm_result::unavailable;
}

int close_queue(fid* handle) {
  unregister_queue(handle);
  return vtable_patch<fi_ops>::get(handle->ops).original->close(handle);
}

ssize_t read_queue(fid_cq* queue, void* entries, std::size_t count) {
  const ssize_t result =
      vtable_patch<fi_ops_cq>::get(queue->ops).original->read(queue, entries, count);
  // An error entry tells a probe that there is no message. MPI must read it before a sleep.
  if (result == -FI_EAVAIL) return result;
  arming_session* const session = thread_progress.session;
  if (session != nullptr && result == -FI_EAGAIN) session->on_queue_poll(&queue->fid);
  record_poll("libfabric's polls", result == -FI_EAGAIN ? 0 : 1);
  return result;
}

int open_queue(fid_domain* domain, fi_cq_attr* attributes, fid_cq** result, void* context) {
  const auto& patch = vtable_patch<fi_ops_domain>::get(domain->ops);
  fi_cq_attr wait_attributes = *attributes;
  wait_attributes.wait_obj = FI_WAIT_FD;
  const bool has_wait_object =
      get_transport_disabled_reason() == nullptr && patch.info.signals_arrival &&
      attributes->wait_obj != FI_WAIT_SET &&
      patch.original->cq_open(domain, &wait_attributes, result, context) == 0;
  if (!has_wait_object) {
    if (const int code = patch.original->cq_open(domain, attributes, result, context)) return code;
  }
  fid_cq& queue = **result;
  int descriptor = -1;
  if (has_wait_object && fi_control(&queue.fid, FI_GETWAIT, &descriptor) != 0) descriptor = -1;
  vtable_patch<fi_ops>::install(queue.fid.ops, patch.info).close = close_queue;
  // opx sets the table only when an endpoint is bound.
  if (queue.ops != nullptr)
    vtable_patch<fi_ops_cq>::install(queue.ops, patch.info).read = read_queue;
  register_queue({.mechanism = "libfabric",
                  .handle = &queue.fid,
                  .parent = patch.info.fabric,
                  .descriptor = descriptor,
                  .failure = patch.info.signals_arrival
                                 ? "the provider refused FI_WAIT_FD"
                                 : "the provider is not known to signal its wait object",
                  .arm = arm_queue,
                  .can_clear_self_signal = patch.info.is_tcp && descriptor >= 0});
  return 0;
}

int open_domain(fid_fabric* fabric, fi_info* info, fid_domain** result, void* context) {
  const auto& patch = vtable_patch<fi_ops_fabric>::get(fabric->ops);
  const int code = patch.original->domain(fabric, info, result, context);
  if (code == 0) {
    vtable_patch<fi_ops_domain>::install((*result)->ops, patch.info).cq_open = open_queue;
  }
  return code;
}

}  // namespace
}  // namespace doze::detail

DOZE_API int fi_fabric(fi_fabric_attr* attr, fid_fabric** fabric, void* context) {
  using namespace doze::detail;
  // Before glibc 2.36, dlsym(RTLD_NEXT) returns the oldest version, which calls this function.
  auto* next = reinterpret_cast<decltype(&fi_fabric)>(dlvsym(RTLD_NEXT, "fi_fabric", "FABRIC_1.1"));
  if (next == nullptr)
    next = find_next_function<decltype(fi_fabric)>("fi_fabric", "libfabric.so.1");
  const int code = next(attr, fabric, context);
  if (code == 0 && is_in_mpi(__builtin_return_address(0))) {
    const std::string_view provider = attr->prov_name != nullptr ? attr->prov_name : "";
    const fabric_info info{*fabric, provider.starts_with("tcp"), is_known_to_signal(provider)};
    vtable_patch<fi_ops_fabric>::install((*fabric)->ops, info).domain = open_domain;
  }
  return code;
}
