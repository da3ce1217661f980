// The plain executable has no asynchronous operations.
#include "async_api.hpp"

std::unique_ptr<generated::async_api> generated::make_async_api() { return nullptr; }

std::shared_ptr<void> generated::make_async_environment() { return nullptr; }
