// With --addresses, prints one IPv4 address for each RDMA device. With --peer PORT, runs as the
// peer process of a test. Otherwise runs the tests on the device that has DOZE_TEST_ADDRESS.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>
#include <ifaddrs.h>
#include <net/if.h>

#include <iostream>
#include <set>
#include <string_view>

#include "rdma/plain_verbs.hpp"

namespace {

namespace plain = doze::test::plain;

void print_addresses() {
  rdma_event_channel* channel = rdma_create_event_channel();
  if (channel == nullptr) return;
  ifaddrs* interfaces = nullptr;
  plain::check_result(getifaddrs(&interfaces), "getifaddrs");
  std::set<ibv_context*> seen_devices{nullptr};
  for (const ifaddrs* item = interfaces; item != nullptr; item = item->ifa_next) {
    if (item->ifa_addr == nullptr || item->ifa_addr->sa_family != AF_INET) continue;
    if ((item->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP) continue;
    rdma_cm_id* id = nullptr;
    plain::check_result(rdma_create_id(channel, &id, nullptr, RDMA_PS_TCP), "rdma_create_id");
    std::array<char, INET_ADDRSTRLEN> text{};
    if (rdma_bind_addr(id, item->ifa_addr) == 0 && seen_devices.insert(id->verbs).second) {
      std::cout << inet_ntop(AF_INET, &id->route.addr.src_sin.sin_addr, text.data(), text.size())
                << '\n';
    }
    rdma_destroy_id(id);
  }
  freeifaddrs(interfaces);
  rdma_destroy_event_channel(channel);
}

}  // namespace

namespace doze::test {
int run_idle_peer(unsigned short port);
}  // namespace doze::test

int main(int argc, char** argv) {
  const std::string_view first_argument = argc > 1 ? argv[1] : "";
  if (first_argument == "--addresses") {
    print_addresses();
    return 0;
  }
  if (first_argument == "--peer" && argc == 3) {
    return doze::test::run_idle_peer(static_cast<unsigned short>(std::stoi(argv[2])));
  }
  return doctest::Context{argc, argv}.run();
}
