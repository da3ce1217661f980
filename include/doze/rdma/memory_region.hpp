#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include <doze/rdma/device.hpp>

namespace doze::detail::verbs {
class region_state;
}  // namespace doze::detail::verbs

namespace doze::rdma {

/// The remote access that a region permits. Combine values with `|`.
enum class access : unsigned char {
  local = 0,
  remote_read = IBV_ACCESS_REMOTE_READ,
  remote_write = IBV_ACCESS_REMOTE_WRITE,
  remote_atomic = IBV_ACCESS_REMOTE_ATOMIC,
};

constexpr access operator|(access left, access right) noexcept {
  return static_cast<access>(static_cast<unsigned>(left) | static_cast<unsigned>(right));
}

/// Identifies a range of a peer's region. It is trivially copyable, so it can be sent in a message.
struct remote_buffer {
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  std::uint32_t key = 0;
  std::uint32_t reserved = 0;  ///< Replaces padding, so no uninitialized byte is sent.

  /// Returns at most `length` bytes that start at `offset`.
  [[nodiscard]] constexpr remote_buffer slice(std::uint64_t offset,
                                              std::uint64_t length = UINT64_MAX) const noexcept {
    const std::uint64_t clamped_offset = std::min(offset, size);
    return {address + clamped_offset, std::min(length, size - clamped_offset), key};
  }
};

/// A byte range of a region, which operations take as their argument. It keeps the region
/// registered, and alive if the region owns its memory. The operation checks that the range is
/// inside the region.
class buffer {
 public:
  /// An empty buffer, for an empty message.
  buffer() = default;

  [[nodiscard]] std::uintptr_t address() const noexcept { return address_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] const auto& region() const noexcept { return region_; }

 private:
  friend class memory_region;

  buffer(std::shared_ptr<detail::verbs::region_state> region, std::uintptr_t address,
         std::size_t size) noexcept
      : region_(std::move(region)), address_(address), size_(size) {}

  std::shared_ptr<detail::verbs::region_state> region_;
  std::uintptr_t address_ = 0;
  std::size_t size_ = 0;
};

/// Memory that is registered with a device, for every connection on that device.
///
/// The registration ends when the region and all its buffers and operations are destroyed. The
/// constructors throw system_error; errc::locked_memory_limit if `ulimit -l` is too low.
class DOZE_API memory_region {
 public:
  /// Creates an empty handle, with no registration.
  memory_region() = default;
  /// Owns `size` bytes, zeroed and page-aligned.
  memory_region(const device& owner, std::size_t size, access remote_access = access::local);
  /// Borrows memory, which must outlive the region and its operations.
  memory_region(const device& owner, std::span<std::byte> memory,
                access remote_access = access::local);
  /// Borrows read-only memory: the source of sends, writes and peers' reads.
  memory_region(const device& owner, std::span<const std::byte> memory,
                access remote_access = access::local);

  memory_region(memory_region&&) noexcept = default;
  memory_region& operator=(memory_region&&) noexcept = default;
  ~memory_region() = default;

  [[nodiscard]] std::span<std::byte> bytes() const noexcept {
    return state_ ? bytes_ : std::span<std::byte>{};
  }
  [[nodiscard]] std::size_t size() const noexcept { return bytes().size(); }
  [[nodiscard]] ibv_mr* native_handle() const noexcept;

  /// Returns the address, size and key that a peer needs to access the region.
  [[nodiscard]] remote_buffer remote() const noexcept;

  [[nodiscard]] buffer slice(std::size_t offset, std::size_t length) const noexcept {
    return {state_, reinterpret_cast<std::uintptr_t>(bytes().data()) + offset, length};
  }
  [[nodiscard]] buffer slice(std::span<const std::byte> range) const noexcept {
    return {state_, reinterpret_cast<std::uintptr_t>(range.data()), range.size()};
  }
  /// The whole region. An empty handle gives a buffer of size 1, so that operations reject it.
  operator buffer() const noexcept { return slice(0, state_ ? size() : 1); }

 private:
  std::shared_ptr<detail::verbs::region_state> state_;
  std::span<std::byte> bytes_;
};

}  // namespace doze::rdma
