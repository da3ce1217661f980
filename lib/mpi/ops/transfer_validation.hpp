// Validates ranks, tags and buffers, because MPI may be built or run without its own checks. All
// functions require the engine's lock.
#pragma once

#include <doze/mpi/detail/entry_points.hpp>

namespace doze::detail {

/// The peer and tag of a point-to-point operation.
struct transfer_envelope {
  int peer;
  int tag;
  bool is_receive;
  bool allows_wildcards = is_receive;
};

/// Returns MPI_ERR_RANK, MPI_ERR_TAG or MPI_SUCCESS.
int check_envelope(const transfer_envelope& envelope, const comm_info& comm) noexcept;

/// Returns the error for an envelope that check_envelope() has rejected.
[[gnu::cold, gnu::noinline]] error_code make_envelope_error(const char* function_name,
                                                            const transfer_envelope& envelope,
                                                            const comm_info& comm) noexcept;

/// Returns the error for a buffer that check_buffer() has rejected.
[[gnu::cold, gnu::noinline]] error_code make_buffer_error(const char* function_name,
                                                          const char* parameter,
                                                          const buffer_view& buffer) noexcept;

/// Validates the calling thread, `op.peer`, `op.tag` and `buffer`. Sets `op.bytes`, and on failure
/// the error message of `op`.
int validate_transfer(named_op& op, const buffer_view& buffer) noexcept;

}  // namespace doze::detail
