// The library doze::transport. Linking it permits doze to change how MPI sets up its transports.
#include "transport/transport.hpp"

doze::detail::transport& doze::detail::get_linked_transport() noexcept {
  return get_native_transport();
}
