#include "rdma/memory_region.hpp"

namespace doze::detail::verbs {
namespace {

std::byte* allocate_pages(std::size_t size) {
  void* memory = nullptr;
  if (posix_memalign(&memory, static_cast<std::size_t>(sysconf(_SC_PAGESIZE)), size) != 0) {
    throw std::bad_alloc{};
  }
  return static_cast<std::byte*>(memory);
}

}  // namespace

region_state::region_state(std::shared_ptr<device_state> device, std::size_t size,
                           rdma::access remote_access)
    : device_(std::move(device)),
      owned_memory_(allocate_pages(size)),
      bytes_(owned_memory_.get(), size) {
  std::ranges::fill(bytes_, std::byte{});
  register_memory(remote_access);
}

region_state::region_state(std::shared_ptr<device_state> device, std::span<std::byte> memory,
                           rdma::access remote_access, bool is_writable)
    : device_(std::move(device)), bytes_(memory), is_writable_(is_writable) {
  register_memory(remote_access);
}

void region_state::register_memory(rdma::access remote_access) {
  auto flags = static_cast<unsigned>(remote_access);
  if (bytes_.empty()) {
    throw system_error{
        make_error(errc::out_of_range, "memory_region: size is 0, expected at least 1")};
  }
  if (!is_writable_ && (flags & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) != 0) {
    throw system_error{make_error(
        errc::read_only_buffer, "memory_region: access includes {}, but the memory is const",
        (flags & IBV_ACCESS_REMOTE_WRITE) != 0 ? "remote_write" : "remote_atomic")};
  }
  if (is_writable_) flags |= IBV_ACCESS_LOCAL_WRITE;
  native_.reset(ibv_reg_mr(device_->protection_domain.get(), bytes_.data(), bytes_.size(), flags));
  if (!native_) {
    const int error_number = errno;
    throw_memory_lock_error(error_number,
                            std::format("memory_region: ibv_reg_mr of {} bytes", bytes_.size()));
  }
}

error_code region_state::validate_buffer(const rdma::buffer& buffer, const device_state& device,
                                         bool is_destination) noexcept {
  const region_state* region = buffer.region().get();
  if (region == nullptr) {
    if (buffer.size() == 0) return {};
    return make_error(errc::unregistered_buffer,
                      "buffer belongs to a default-constructed or moved-from memory_region");
  }
  if (region->device_.get() != &device) {
    return make_error(errc::unregistered_buffer,
                      "buffer is registered with device '{}', expected '{}'",
                      region->device_->get_name(), device.get_name());
  }
  // An address below the region wraps around to a large offset.
  const auto offset = buffer.address() - reinterpret_cast<std::uintptr_t>(region->bytes_.data());
  const std::size_t region_size = region->bytes_.size();
  if (offset > region_size || buffer.size() > region_size - offset) {
    return make_error(errc::out_of_range,
                      "buffer (offset {}, size {}) is outside its region (size {})",
                      static_cast<std::ptrdiff_t>(offset), buffer.size(), region->bytes_.size());
  }
  if (is_destination && !region->is_writable_) return errc::read_only_buffer;
  return {};
}

}  // namespace doze::detail::verbs

namespace doze::rdma {

using detail::verbs::region_state;

memory_region::memory_region(const device& owner, std::size_t size, access remote_access)
    : state_(std::make_shared<region_state>(owner.state_, size, remote_access)),
      bytes_(state_->get_bytes()) {}

memory_region::memory_region(const device& owner, std::span<std::byte> memory, access remote_access)
    : state_(std::make_shared<region_state>(owner.state_, memory, remote_access, true)),
      bytes_(memory) {}

memory_region::memory_region(const device& owner, std::span<const std::byte> memory,
                             access remote_access)
    : state_(std::make_shared<region_state>(
          owner.state_, std::span{const_cast<std::byte*>(memory.data()), memory.size()},
          remote_access, false)),
      bytes_(state_->get_bytes()) {}

ibv_mr* memory_region::native_handle() const noexcept {
  return state_ ? state_->native_handle() : nullptr;
}

remote_buffer memory_region::remote() const noexcept {
  if (!state_) return {};
  return {reinterpret_cast<std::uintptr_t>(bytes().data()), size(), state_->native_handle()->rkey};
}

}  // namespace doze::rdma
