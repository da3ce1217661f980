#pragma once

#include <doze/rdma/types.hpp>

namespace doze::detail::verbs {

/// Throws std::invalid_argument, which names `function_name` and the option that is out of range.
void validate_options(const rdma::connection_options& options, const char* function_name);

}  // namespace doze::detail::verbs
