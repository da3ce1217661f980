// Completes raw requests with each of MPI's wait and test calls.
#pragma once

#include <cstdint>
#include <vector>

#include "operation.hpp"

namespace generated {

enum class wait_method : std::uint8_t {
  wait,
  wait_all,
  wait_any,
  wait_some,
  test,
  test_all,
  test_any,
  test_some,
  get_status,
};

/// Sets the status and is_complete of each operation.
void wait_for_requests(const std::vector<operation*>& operations, wait_method method);

}  // namespace generated
