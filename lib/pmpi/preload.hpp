// What the doze command and the library that it preloads agree on.
#pragma once

#include <array>
#include <string>

namespace doze::detail {

/// The exit statuses that env(1) and timeout(1) use.
inline constexpr int exit_doze_failed = 125;
inline constexpr int exit_cannot_execute = 126;
inline constexpr int exit_not_found = 127;

/// The command saves the original value of each of these variables before it changes it.
inline constexpr std::array preload_variables{"LD_PRELOAD", "LD_LIBRARY_PATH"};
inline std::string get_backup_name(const char* variable) {
  return std::string{"DOZE_SAVED_"} + variable;
}

}  // namespace doze::detail
