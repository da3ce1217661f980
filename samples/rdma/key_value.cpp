// A small key-value store. Rank 0 serves it, and distributes its address with MPI.
//
// Usage: mpirun -n 3 doze_key_value ADDRESS     (an IP address of rank 0's RDMA device)
//
// A put is a message to the server. A get is a one-sided read of the server's table, which does not
// involve the server's CPU.
#include <doze/mpi.hpp>
#include <doze/rdma.hpp>

#include <array>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <cstring>
#include <optional>
#include <print>
#include <string>

namespace asio = boost::asio;
namespace mpi = doze::mpi;
namespace rdma = doze::rdma;
using asio::awaitable;
using asio::use_awaitable;

namespace {

/// One slot of the table, which uses linear probing. Key 0 marks a free slot.
struct entry {
  std::uint64_t key = 0;
  std::uint64_t value = 0;
  std::uint64_t checksum = 0;  // Detects a read that overlapped a put.

  [[nodiscard]] std::uint64_t compute_checksum() const { return key * 0x9e3779b97f4a7c15U + value; }
};

constexpr std::size_t slot_count = 1024;

std::size_t get_slot_offset(std::uint64_t key, std::size_t probe_index) {
  return (key + probe_index) % slot_count * sizeof(entry);
}

template <class T>
T load_object(std::span<const std::byte> bytes) {
  T result;
  std::memcpy(&result, bytes.first(sizeof result).data(), sizeof result);
  return result;
}

template <class T>
void store_object(std::span<std::byte> bytes, const T& object) {
  std::memcpy(bytes.data(), &object, sizeof object);
}

void rethrow_error(const std::exception_ptr& error) {
  if (error) std::rethrow_exception(error);
}

bool insert_entry(std::span<std::byte> table, const entry& new_entry) {
  for (std::size_t probe_index = 0; probe_index < slot_count; ++probe_index) {
    const auto slot = table.subspan(get_slot_offset(new_entry.key, probe_index));
    if (const std::uint64_t key = load_object<entry>(slot).key; key != 0 && key != new_entry.key)
      continue;
    store_object(slot, new_entry);
    return true;
  }
  return false;
}

awaitable<void> serve_client(rdma::connection peer, std::shared_ptr<rdma::memory_region> table) {
  const rdma::remote_buffer remote_table = table->remote();
  co_await peer.async_accept(std::as_bytes(std::span{&remote_table, 1}), use_awaitable);
  const rdma::memory_region message_region{peer.get_device(), sizeof(entry)};
  for (;;) {
    const auto [error, message] =
        co_await peer.async_receive(message_region, asio::as_tuple(use_awaitable));
    if (error == rdma::errc::disconnected) co_return;
    if (error) throw doze::system_error{error};
    store_object(message_region.bytes(),
                 insert_entry(table->bytes(), load_object<entry>(message_region.bytes())));
    co_await peer.async_send(message_region.slice(0, sizeof(bool)), use_awaitable);
  }
}

awaitable<void> run_server(mpi::communicator world, std::string address) {
  rdma::acceptor acceptor{world.get_executor(), {asio::ip::make_address(address), 0}};
  const auto table = std::make_shared<rdma::memory_region>(
      acceptor.get_device(), slot_count * sizeof(entry), rdma::access::remote_read);
  const int port = acceptor.local_endpoint().port();
  for (int rank = 1; rank < world.size(); ++rank) {
    co_await world.async_send(address, rank, mpi::tag{1}, use_awaitable);
    co_await world.async_send(port, rank, mpi::tag{2}, use_awaitable);
  }
  for (int rank = 1; rank < world.size(); ++rank) {
    rdma::connection peer = co_await acceptor.async_next_request(use_awaitable);
    asio::co_spawn(world.get_executor(), serve_client(std::move(peer), table), rethrow_error);
  }
}

class store_client {
 public:
  explicit store_client(rdma::connection& server)
      : server_(server),
        table_(load_object<rdma::remote_buffer>(server.peer_data())),
        message_region_(server.get_device(), sizeof(entry)) {}

  awaitable<void> put(std::uint64_t key, std::uint64_t value) {
    entry new_entry{key, value};
    new_entry.checksum = new_entry.compute_checksum();
    store_object(message_region_.bytes(), new_entry);
    co_await server_.async_send(message_region_, use_awaitable);
    co_await server_.async_receive(message_region_, use_awaitable);
    if (!load_object<bool>(message_region_.bytes())) throw std::runtime_error{"the table is full"};
  }

  awaitable<std::optional<std::uint64_t>> get(std::uint64_t key) {
    for (std::size_t probe_index = 0; probe_index < slot_count;) {
      co_await server_.async_read(message_region_, table_.slice(get_slot_offset(key, probe_index)),
                                  use_awaitable);
      const auto found = load_object<entry>(message_region_.bytes());
      if (found.checksum != found.compute_checksum()) continue;
      if (found.key == key) co_return found.value;
      if (found.key == 0) break;
      ++probe_index;
    }
    co_return std::nullopt;
  }

 private:
  rdma::connection& server_;
  rdma::remote_buffer table_;
  rdma::memory_region message_region_;
};

awaitable<void> run_client(mpi::communicator world) {
  std::array<char, 64> address{};
  int port = 0;
  co_await world.async_receive(address, 0, mpi::tag{1}, use_awaitable);
  co_await world.async_receive(port, 0, mpi::tag{2}, use_awaitable);
  const rdma::endpoint server_endpoint{asio::ip::make_address(address.data()), std::uint16_t(port)};
  rdma::connection connection{world.get_executor()};
  co_await connection.async_connect(server_endpoint, use_awaitable);

  store_client store{connection};
  const auto first_key =
      static_cast<std::uint64_t>(world.rank()) * slot_count;  // All ranks' keys collide.
  for (std::uint64_t n = 1; n <= 10; ++n) co_await store.put(first_key + n, n * n);
  std::uint64_t sum = 0;
  for (std::uint64_t n = 1; n <= 11; ++n) sum += (co_await store.get(first_key + n)).value_or(0);
  std::print("rank {}: its values add up to {}\n", world.rank(), sum);
  co_await connection.async_disconnect(use_awaitable);
}

}  // namespace

int main(int argc, char** argv) try {
  const mpi::environment env{argc, argv};
  if (argc != 2) throw std::invalid_argument{"usage: mpirun -n 3 doze_key_value ADDRESS"};
  asio::io_context io;
  const mpi::communicator world{io.get_executor(), MPI_COMM_WORLD};
  asio::co_spawn(io, world.rank() == 0 ? run_server(world, argv[1]) : run_client(world),
                 rethrow_error);
  io.run();
} catch (const std::exception& error) {
  std::print(stderr, "{}\n", error.what());
  return 1;
}
