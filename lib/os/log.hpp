// doze's messages on standard error.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <doze/detail/config.hpp>

namespace doze::detail {

/// Sets the name, such as "rank 3", that follows "doze: " in each line.
DOZE_API void set_process_name(std::string_view name);

/// Writes the lines with one call, so that other ranks' output does not split them.
DOZE_API void print_lines(const std::vector<std::string>& lines);

inline void print_line(std::string_view line) { print_lines({std::string{line}}); }

}  // namespace doze::detail
