// Validation of rdma::connection_options.
#include "rdma/cm/connection_options.hpp"

#include <format>
#include <stdexcept>

namespace doze::detail::verbs {

void validate_options(const rdma::connection_options& options, const char* function_name) {
  // With the reserved slots, a queue stays within the 16,384 entries that devices commonly allow.
  constexpr std::int64_t max_depth = 16'000;
  const auto require_range = [&](const char* name, std::int64_t value, std::int64_t minimum,
                                 std::int64_t maximum) {
    if (value >= minimum && value <= maximum) return;
    throw std::invalid_argument(std::format("{}: connection_options::{} is {}, expected {} to {}",
                                            function_name, name, value, minimum, maximum));
  };
  require_range("send_depth", options.send_depth, 1, max_depth);
  require_range("receive_depth", options.receive_depth, 1, max_depth);
  require_range("resolve_timeout", options.resolve_timeout.count(), 1, INT32_MAX);
  require_range("staging_slots", options.staging_slots, 1, max_depth);
  require_range("staging_slot_size", options.staging_slot_size, 0, 1 << 30);
  require_range("linger_timeout", options.linger_timeout.count(), 0, INT32_MAX);
}

}  // namespace doze::detail::verbs
