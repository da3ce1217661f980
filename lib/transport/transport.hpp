// The MPI library's own descriptors.
#pragma once

#include <poll.h>

#include <span>
#include <vector>

#include <doze/arm_result.hpp>
#include <doze/detail/config.hpp>
#include <doze/mpi/wake_mechanism.hpp>

namespace doze::detail {

/// Before a sleep, one thread calls begin_arming(), lets MPI poll until it is idle, and calls
/// end_arming().
class transport {
 public:
  struct arm_outcome {
    /// `busy` if MPI had traffic meanwhile. `unavailable` if some traffic would not be signalled.
    arm_result result = arm_result::unavailable;
    /// Valid until this thread arms again. MPI may close any of them whenever it runs.
    std::span<const pollfd> descriptors;
  };

  virtual void begin_arming() noexcept = 0;
  /// With `is_concurrent`, other threads may be in MPI, so its objects are used only from inside
  /// its own polls, where it holds their locks.
  virtual arm_outcome end_arming(bool is_concurrent) noexcept = 0;
  /// As of this thread's last end_arming().
  [[nodiscard]] virtual std::vector<mpi::wake_mechanism> list_mechanisms() const = 0;

 protected:
  ~transport() = default;
};

/// The implementation for UCX, libfabric and sockets.
DOZE_API transport& get_native_transport() noexcept;

/// The one function of doze::transport. It is weak, so its address is null in a program that does
/// not link that library.
[[gnu::weak]] DOZE_API transport& get_linked_transport() noexcept;

/// Why this process does not use the descriptors, or null if it does. An invalid DOZE_TRANSPORT
/// counts as `off` here, and is reported at start-up.
const char* get_transport_disabled_reason() noexcept;

}  // namespace doze::detail
