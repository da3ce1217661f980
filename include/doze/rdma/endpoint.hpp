#pragma once

#include <doze/detail/asio.hpp>

#include <boost/asio/ip/tcp.hpp>
#include <cstring>

namespace doze::rdma {

/// An IP address and a port of rdma_cm's TCP port space.
using endpoint = asio::ip::tcp::endpoint;

}  // namespace doze::rdma

namespace doze::detail::verbs {

inline sockaddr_storage to_socket_address(const rdma::endpoint& endpoint) noexcept {
  sockaddr_storage result{};
  std::memcpy(&result, endpoint.data(), endpoint.size());
  return result;
}

inline rdma::endpoint to_endpoint(const sockaddr_storage& address) noexcept {
  rdma::endpoint result;
  if (address.ss_family == AF_INET || address.ss_family == AF_INET6) {
    std::memcpy(result.data(), &address, result.capacity());
  }
  return result;
}

}  // namespace doze::detail::verbs
