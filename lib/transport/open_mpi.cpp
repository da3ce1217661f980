#include "transport/open_mpi.hpp"

#include <algorithm>
#include <array>
#include <mutex>

#include <doze/detail/config.hpp>

#include "transport/interposition.hpp"
#include "transport/progress_events.hpp"

namespace doze::detail {
namespace {

/// Returns the number of events that it has handled.
using progress_callback = int (*)();

// A callback has no argument, so each one needs a trampoline that knows it by index.
constexpr std::size_t max_callbacks = 64;
constinit std::array<progress_callback, max_callbacks> callbacks{};
constinit std::mutex callbacks_mutex;
constinit std::atomic<bool> has_unwrapped_callback = false;

template <std::size_t Index>
int count_events() {
  const int event_count = callbacks[Index]();
  thread_progress.event_count += event_count > 0 ? 1 : 0;
  return event_count;
}

constexpr auto trampolines = []<std::size_t... Index>(std::index_sequence<Index...>) {
  return std::array<progress_callback, max_callbacks>{&count_events<Index>...};
}(std::make_index_sequence<max_callbacks>{});

progress_callback get_trampoline(progress_callback callback) {
  const std::scoped_lock lock{callbacks_mutex};
  for (std::size_t index = 0; index < max_callbacks; ++index) {
    if (callbacks[index] == nullptr) callbacks[index] = callback;
    if (callbacks[index] == callback) return trampolines[index];
  }
  has_unwrapped_callback = true;
  return callback;
}

auto* find_opal_function(const char* name) noexcept {
  return find_next_function<int(progress_callback)>(name, "libopen-pal.so");
}

}  // namespace

void register_open_mpi_hook() noexcept {
  auto* const register_callback = find_opal_function("opal_progress_register");
  if (register_callback == nullptr) return;
  register_callback([] {
    record_poll(open_mpi_site, 0);
    return 0;
  });
}

bool has_exact_open_mpi_events() noexcept {
  // A matching transport layer (libfabric, PSM2, Portals) reports only completed requests.
  const auto* const matching_layer = static_cast<void* const*>(dlsym(RTLD_DEFAULT, "ompi_mtl"));
  const std::scoped_lock lock{callbacks_mutex};
  return callbacks[0] != nullptr && !has_unwrapped_callback && matching_layer != nullptr &&
         *matching_layer == nullptr;
}

// libnbc registers and unregisters its callback for each collective, so the lookups are cached.

extern "C" DOZE_API int opal_progress_register(progress_callback callback) {
  static auto* const next = find_opal_function("opal_progress_register");
  return next(get_trampoline(callback));
}

extern "C" DOZE_API int opal_progress_register_lp(progress_callback callback) {
  static auto* const next = find_opal_function("opal_progress_register_lp");
  return next(get_trampoline(callback));
}

extern "C" DOZE_API int opal_progress_unregister(progress_callback callback) {
  static auto* const next = find_opal_function("opal_progress_unregister");
  return next(get_trampoline(callback));
}

}  // namespace doze::detail
