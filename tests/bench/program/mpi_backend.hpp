#pragma once

#include <memory>
#include <string_view>

#include "backend.hpp"

namespace bench {

/// Returns a backend that calls MPI directly. `mode` selects how it waits for receives and
/// requests:
///   blocking        in MPI_Recv and MPI_Waitall
///   test_loop       in a loop of MPI_Test or MPI_Testall
///   yield_loop      in that loop, with sched_yield after each unsuccessful test
///   sleep_loop:N    in that loop, with a sleep of N microseconds after each unsuccessful test
/// Throws std::invalid_argument for any other mode.
std::unique_ptr<backend> make_mpi_backend(std::string_view mode);

}  // namespace bench
