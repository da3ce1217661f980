#include "rdma/device.hpp"

#include <map>
#include <mutex>

#include <doze/rdma/detail/interface.hpp>

namespace doze::detail::verbs {
namespace {

std::vector<ibv_context*> list_contexts() {
  int count = 0;
  const native_ptr<ibv_context*, rdma_free_devices> list{rdma_get_devices(&count)};
  if (!list) return {};
  return {list.get(), list.get() + count};
}

std::shared_ptr<device_state> find_device(std::string_view name) {
  std::string available_names;
  for (ibv_context* context : list_contexts()) {
    if (name == context->device->name) return get_device_state(context);
    available_names += std::format(" {}", context->device->name);
  }
  throw_error(errc::no_device, std::format("device: name is '{}' (available:{})", name,
                                           available_names.empty() ? " none" : available_names));
}

}  // namespace

device_state::device_state(ibv_context* device_context)
    : context(device_context),
      protection_domain(check_not_null(ibv_alloc_pd(context), "ibv_alloc_pd")) {
  check_verbs_result(ibv_query_device(context, &attributes), "ibv_query_device");
  // Soft-iWARP's library misinterprets the mmap offset 0x90000 as an error, and then fails every
  // new queue that the kernel allocates at that offset. This unused queue of 1 MiB covers it.
  constexpr std::uint32_t soft_iwarp_vendor_id = 0x626d74;
  constexpr int padding_queue_capacity = 32768;
  if (attributes.vendor_id == soft_iwarp_vendor_id) {
    padding_queue.reset(ibv_create_cq(context, padding_queue_capacity, nullptr, nullptr, 0));
  }
}

std::shared_ptr<device_state> get_device_state(ibv_context* context) {
  static std::mutex mutex;
  static std::map<ibv_context*, std::weak_ptr<device_state>> states;
  const std::scoped_lock lock{mutex};
  auto state = states[context].lock();
  if (!state) states[context] = state = std::make_shared<device_state>(context);
  return state;
}

rdma::device get_bound_device(const rdma_cm_id* id) {
  if (id == nullptr || id->verbs == nullptr) {
    throw system_error{make_error(errc::wrong_state,
                                  "get_device: the object is not bound to a device: it is closed, "
                                  "unresolved or listening on the wildcard address")};
  }
  return rdma::device{get_device_state(id->verbs)};
}

}  // namespace doze::detail::verbs

namespace doze::rdma {

device::device(std::string_view name) : state_(detail::verbs::find_device(name)) {}

std::vector<device> device::all() {
  std::vector<device> devices;
  for (ibv_context* context : detail::verbs::list_contexts()) {
    devices.emplace_back(detail::verbs::get_device_state(context));
  }
  return devices;
}

std::string_view device::name() const noexcept { return state_->get_name(); }
bool device::is_iwarp() const noexcept { return detail::verbs::is_iwarp(state_->context); }
ibv_context* device::native_handle() const noexcept { return state_->context; }
ibv_pd* device::protection_domain() const noexcept { return state_->protection_domain.get(); }

bool device::supports_atomics() const noexcept {
  return state_->attributes.atomic_cap != IBV_ATOMIC_NONE;
}

}  // namespace doze::rdma
