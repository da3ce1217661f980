// Open MPI's progress engine, which calls registered callbacks in a loop.
#pragma once

namespace doze::detail {

inline constexpr const char* open_mpi_site = "Open MPI's progress engine";

/// Makes each round of the progress engine call record_poll(). Call it after MPI_Init.
void register_open_mpi_hook() noexcept;

/// Whether the callbacks report every message that Open MPI takes in.
bool has_exact_open_mpi_events() noexcept;

}  // namespace doze::detail
