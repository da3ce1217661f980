#pragma once

#include <vector>

#include <doze/mpi/wake_mechanism.hpp>

namespace doze::detail {

/// What wakes this process. Needs the engine's lock.
std::vector<mpi::wake_mechanism> list_wake_mechanisms();

}  // namespace doze::detail
