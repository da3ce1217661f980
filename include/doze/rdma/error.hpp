#pragma once

#include <infiniband/verbs.h>

#include <type_traits>

#include <doze/error.hpp>

namespace doze::rdma {

/// Errors that doze detects. An operation's error_code compares equal to one of these, and its
/// message() names the operation, the parameter and its value.
enum class errc : unsigned char {
  no_device = 1,
  locked_memory_limit,
  unsupported,
  in_use,
  unregistered_buffer,
  out_of_range,
  read_only_buffer,
  misaligned,
  message_too_long,
  private_data_too_long,
  unreachable,
  refused,
  rejected,
  not_connected,
  wrong_state,
  disconnected,
  broken,
  access_failed,
  peer_access_violation,
  protocol_error,
  queue_overrun,
  device_failed,
  abandoned,
};

DOZE_API const boost::system::error_category& error_category() noexcept;

/// The category whose values are `ibv_wc_status`.
DOZE_API const boost::system::error_category& completion_category() noexcept;

inline error_code make_error_code(errc value) noexcept {
  return {static_cast<int>(value), error_category()};
}

/// Converts the status of a work completion. IBV_WC_SUCCESS converts to no error.
inline error_code make_error_code(ibv_wc_status status) noexcept {
  return {static_cast<int>(status), completion_category()};
}

}  // namespace doze::rdma

template <>
struct boost::system::is_error_code_enum<doze::rdma::errc> : std::true_type {};
