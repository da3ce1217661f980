#pragma once

#include <mpi.h>

#include <memory>
#include <utility>
#include <vector>

#include <doze/mpi/status.hpp>

namespace doze::detail {
struct comm_info;
class initiate_matched_receive;
class point_to_point;
}  // namespace doze::detail

namespace doze::mpi {

/// A received message that owns its data.
template <class T>
struct message {
  std::vector<T> data;
  int source = any_source;
  mpi::tag tag = any_tag;
};

/// A message that a matched probe has removed from MPI's queue. It must be received, and only an
/// async_receive that takes this object can receive it.
class matched_message {
 public:
  matched_message() = default;

  /// Wraps the result of the application's own MPI_Mprobe or MPI_Improbe.
  matched_message(MPI_Message handle, const mpi::status& envelope) noexcept
      : handle_(handle), status_(envelope) {}

  matched_message(matched_message&& other) noexcept { *this = std::move(other); }
  matched_message& operator=(matched_message&& other) noexcept {
    status_ = other.status_;
    probed_comm_ = std::move(other.probed_comm_);
    handle_ = other.release();
    return *this;
  }

  [[nodiscard]] const mpi::status& status() const noexcept { return status_; }

  /// Transfers the MPI handle to the caller.
  MPI_Message release() noexcept { return std::exchange(handle_, MPI_MESSAGE_NULL); }

 private:
  friend class detail::initiate_matched_receive;
  friend class detail::point_to_point;

  MPI_Message handle_ = MPI_MESSAGE_NULL;
  mpi::status status_;
  std::shared_ptr<const detail::comm_info> probed_comm_;  // Null unless doze made the probe.
};

}  // namespace doze::mpi
