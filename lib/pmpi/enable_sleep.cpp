// The library doze::pmpi.
#include "pmpi/linkage.hpp"

void doze::detail::enable_sleep_in_calls() noexcept {}
