#pragma once

#include <memory>
#include <string_view>

#include "backend.hpp"

namespace bench {

/// Returns a backend that runs doze's operations on an io_context. `mode` is the completion token
/// of the ping-pong: use_awaitable, deferred or callback. Throws std::invalid_argument otherwise.
std::unique_ptr<backend> make_asio_backend(std::string_view mode);

}  // namespace bench
