#pragma once

#include <infiniband/verbs.h>

#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include <doze/rdma/error.hpp>

namespace doze::detail::verbs {
struct device_state;
}  // namespace doze::detail::verbs

namespace doze::rdma {

/// A copyable handle to a device that rdma_cm opened, and to doze's single protection domain for
/// that device. It is thread-safe.
class DOZE_API device {
 public:
  /// Finds the device called `name`, such as "mlx5_0". Throws system_error (errc::no_device).
  explicit device(std::string_view name);
  explicit device(std::shared_ptr<detail::verbs::device_state> state) noexcept
      : state_(std::move(state)) {}

  /// Returns all RDMA devices of this host. The result may be empty.
  static std::vector<device> all();

  [[nodiscard]] std::string_view name() const noexcept;
  [[nodiscard]] bool is_iwarp() const noexcept;
  [[nodiscard]] bool supports_atomics() const noexcept;
  [[nodiscard]] bool supports_immediate_data() const noexcept { return !is_iwarp(); }

  [[nodiscard]] ibv_context* native_handle() const noexcept;
  [[nodiscard]] ibv_pd* protection_domain() const noexcept;

  friend bool operator==(const device&, const device&) = default;

 private:
  friend class memory_region;

  std::shared_ptr<detail::verbs::device_state> state_;
};

}  // namespace doze::rdma
