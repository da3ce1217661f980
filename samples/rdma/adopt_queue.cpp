// An application that has its own verbs code waits for completions through doze.
//
// Usage: doze_adopt_queue ADDRESS     (an IP address of an RDMA device of this machine)
//
// It connects to itself with librdmacm's blocking helpers. A thread sends a number every 100 ms.
// The main thread awaits the completion queue that librdmacm created, and sleeps between messages.
#include <rdma/rdma_verbs.h>

#include <doze/rdma.hpp>

#include <array>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <future>
#include <print>
#include <string>
#include <thread>

namespace asio = boost::asio;
namespace rdma = doze::rdma;
using namespace std::chrono_literals;

namespace {

constexpr unsigned message_count = 5;

// The application's own code.

void check_success(bool succeeded, const char* function_name) {
  if (!succeeded) throw std::system_error{errno, std::generic_category(), function_name};
}

using endpoint = std::unique_ptr<rdma_cm_id, decltype(&rdma_destroy_ep)>;

endpoint make_endpoint(const char* address, const std::string& port, int flags) {
  rdma_addrinfo hints{};
  hints.ai_flags = flags;
  hints.ai_port_space = RDMA_PS_TCP;
  rdma_addrinfo* address_info = nullptr;
  check_success(rdma_getaddrinfo(address, port.c_str(), &hints, &address_info) == 0,
                "rdma_getaddrinfo");
  ibv_qp_init_attr init_attributes{};
  init_attributes.cap = {message_count, message_count, 1, 1, sizeof(unsigned)};
  rdma_cm_id* id = nullptr;
  const int result = rdma_create_ep(&id, address_info, nullptr, &init_attributes);
  rdma_freeaddrinfo(address_info);
  check_success(result == 0, "rdma_create_ep");
  return {id, rdma_destroy_ep};
}

endpoint send_numbers(const char* address, unsigned port) {
  endpoint id = make_endpoint(address, std::to_string(port), 0);
  check_success(rdma_connect(id.get(), nullptr) == 0, "rdma_connect");
  for (unsigned number = 1; number <= message_count; ++number) {
    std::this_thread::sleep_for(100ms);
    check_success(
        rdma_post_send(id.get(), nullptr, &number, sizeof number, nullptr, IBV_SEND_INLINE) == 0,
        "rdma_post_send");
  }
  return id;
}

// This coroutine replaces the application's ibv_get_cq_event loop.

asio::awaitable<void> print_numbers(ibv_cq* native_queue, std::span<const unsigned> numbers) {
  rdma::completion_queue queue{co_await asio::this_coro::executor, native_queue};
  std::array<ibv_wc, 16> entries{};
  for (std::size_t received_count = 0; received_count < numbers.size();) {
    const std::size_t entry_count = co_await queue.async_poll(entries, asio::use_awaitable);
    for (const ibv_wc& entry : std::span{entries}.first(entry_count)) {
      if (const auto error = rdma::make_error_code(entry.status)) throw doze::system_error{error};
      std::print("received {}\n", numbers[received_count++]);
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument{"usage: doze_adopt_queue ADDRESS"};
  const endpoint listener = make_endpoint(argv[1], "0", RAI_PASSIVE);
  check_success(rdma_listen(listener.get(), 1) == 0, "rdma_listen");
  auto sender = std::async(std::launch::async, send_numbers, argv[1],
                           be16toh(rdma_get_src_port(listener.get())));

  rdma_cm_id* request = nullptr;
  check_success(rdma_get_request(listener.get(), &request) == 0, "rdma_get_request");
  const endpoint id{request, rdma_destroy_ep};
  std::array<unsigned, message_count> numbers{};
  const std::unique_ptr<ibv_mr, decltype(&ibv_dereg_mr)> region{
      rdma_reg_msgs(request, numbers.data(), sizeof numbers), ibv_dereg_mr};
  check_success(region != nullptr, "rdma_reg_msgs");
  for (unsigned& number : numbers) {
    check_success(rdma_post_recv(request, nullptr, &number, sizeof number, region.get()) == 0,
                  "rdma_post_recv");
  }
  check_success(rdma_accept(request, nullptr) == 0, "rdma_accept");

  asio::io_context io;
  asio::co_spawn(io, print_numbers(request->recv_cq, numbers), [](const std::exception_ptr& error) {
    if (error) std::rethrow_exception(error);
  });
  io.run();
  sender.get();
  const doze::counters counters = doze::get_counters(io.get_executor());
  std::print("woken {} times by the device, {} by a timer\n", counters.wakeups.rdma,
             counters.wakeups.timer);
} catch (const std::exception& error) {
  std::print(stderr, "{}\n", error.what());
  return 1;
}
