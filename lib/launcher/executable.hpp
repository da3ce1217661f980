#pragma once

#include <string>

namespace doze::detail {

/// Why the dynamic linker would preload nothing into the program, which is looked up as execvp
/// does. Empty if it would, or if there is no such program.
std::string get_preload_obstacle(const std::string& program);

}  // namespace doze::detail
