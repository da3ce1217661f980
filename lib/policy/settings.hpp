// Reads the DOZE_* variables. Case and surrounding spaces are ignored, and an empty value counts as
// unset. An invalid value throws std::invalid_argument, which names the variable, the value and the
// accepted forms.
#pragma once

#include <doze/wait_policy.hpp>

namespace doze::detail {

DOZE_API bool read_flag(const char* variable, bool default_value = true);

/// Whether DOZE_LOG is `debug`.
DOZE_API bool read_debug_log_flag();

/// Validates all of the library's variables, so that start-up fails before it has any effect.
DOZE_API wait_policy read_all_settings();

}  // namespace doze::detail
