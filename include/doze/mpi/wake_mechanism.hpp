#pragma once

#include <string>
#include <string_view>

namespace doze::mpi {

/// One way in which a sleep can end.
struct wake_mechanism {
  std::string_view name;  ///< "doorbell", "ucx", "libfabric", "sockets" or "timer".
  bool active = false;
  std::string detail;  ///< What it covers, or why it is not active.
};

}  // namespace doze::mpi
