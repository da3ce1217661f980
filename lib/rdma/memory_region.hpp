#pragma once

#include <cstdlib>
#include <span>

#include <doze/rdma/memory_region.hpp>

#include "rdma/device.hpp"

namespace doze::detail::verbs {

/// The state behind rdma::memory_region. The constructors throw system_error.
class region_state {
 public:
  /// Allocates and registers `size` bytes.
  region_state(std::shared_ptr<device_state> device, std::size_t size,
               rdma::access remote_access = rdma::access::local);
  /// Registers the caller's memory.
  region_state(std::shared_ptr<device_state> device, std::span<std::byte> memory,
               rdma::access remote_access, bool is_writable);

  [[nodiscard]] std::span<std::byte> get_bytes() const noexcept { return bytes_; }
  [[nodiscard]] ibv_mr* native_handle() const noexcept { return native_.get(); }
  [[nodiscard]] bool owns_memory() const noexcept { return owned_memory_ != nullptr; }

  /// Checks that a transfer on `device` can use `buffer`.
  static error_code validate_buffer(const rdma::buffer& buffer, const device_state& device,
                                    bool is_destination) noexcept;

  /// Returns the scatter/gather entry for a range of the region.
  [[nodiscard]] ibv_sge make_sge(std::size_t offset, std::size_t length) const noexcept {
    return {reinterpret_cast<std::uintptr_t>(bytes_.data()) + offset,
            static_cast<std::uint32_t>(length), native_->lkey};
  }

 private:
  void register_memory(rdma::access remote_access);

  // Destruction order matters: the registration, then the memory, then the protection domain.
  std::shared_ptr<device_state> device_;
  native_ptr<std::byte, free> owned_memory_;
  std::span<std::byte> bytes_;
  bool is_writable_ = true;
  native_ptr<ibv_mr, ibv_dereg_mr> native_;
};

inline bool is_borrowed(const rdma::buffer& buffer) noexcept {
  return buffer.region() && !buffer.region()->owns_memory();
}

/// `buffer` must have been validated.
inline std::span<std::byte> get_bytes(const rdma::buffer& buffer) noexcept {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): verbs stores addresses as integers.
  return {reinterpret_cast<std::byte*>(buffer.address()), buffer.size()};
}

/// Returns the scatter/gather entry for a range of `buffer`, which must be valid and not empty.
inline ibv_sge make_sge(const rdma::buffer& buffer, std::size_t offset,
                        std::size_t length) noexcept {
  return {buffer.address() + offset, static_cast<std::uint32_t>(length),
          buffer.region()->native_handle()->lkey};
}

}  // namespace doze::detail::verbs
