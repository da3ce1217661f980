#include "ipc/shared_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <filesystem>
#include <thread>

#include "policy/tuning.hpp"

namespace doze::detail {
namespace {

ucred get_peer_credentials(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

unique_fd create_socket() {
  return unique_fd{
      throw_on_error(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "socket")};
}

unique_fd create_memory(const std::string& name, std::size_t byte_count) {
  // Exceeding RLIMIT_FSIZE raises SIGXFSZ instead of returning an error.
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  if (limit.rlim_cur < byte_count) {
    throw system_error{EFBIG, boost::system::system_category(), "shared memory under ulimit -f"};
  }
  unique_fd memory{throw_on_error(memfd_create(name.c_str(), MFD_CLOEXEC), "memfd_create")};
  throw_on_error(ftruncate(memory.get(), static_cast<off_t>(byte_count)), "ftruncate");
  return memory;
}

unique_fd open_memory(const ucred& owner, const std::string& name) {
  namespace fs = std::filesystem;
  std::error_code error = std::make_error_code(std::errc::permission_denied);
  if (owner.uid == geteuid()) {
    const std::string expected_target = "/memfd:" + name + " (deleted)";
    const fs::path directory = "/proc/" + std::to_string(owner.pid) + "/fd";
    for (fs::directory_iterator entry{directory, error}; entry != end(entry);
         entry.increment(error)) {
      if (fs::read_symlink(entry->path(), error).native() != expected_target) continue;
      return unique_fd{throw_on_error(open(entry->path().c_str(), O_RDWR | O_CLOEXEC), "open")};
    }
  }
  throw system_error{error ? error.value() : ENOENT, boost::system::system_category(),
                     "opening the shared memory of process " + std::to_string(owner.pid)};
}

}  // namespace

shared_memory::shared_memory(const std::string& identity, std::size_t byte_count)
    : byte_count_(byte_count) {
  const std::string name = "doze-" + std::to_string(geteuid()) + '-' + std::to_string(byte_count) +
                           '-' + std::to_string(std::hash<std::string>{}(identity));
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  const auto* generic_address = reinterpret_cast<const sockaddr*>(&address);
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());

  for (int attempt = 1; !memory_; ++attempt) {
    unique_fd socket = create_socket();
    if (bind(socket.get(), generic_address, length) == 0) {
      memory_ = create_memory(name, byte_count);
      throw_on_error(listen(socket.get(), SOMAXCONN), "listen");
      listener_ = std::move(socket);
    } else if (connect(socket.get(), generic_address, length) == 0) {
      memory_ = open_memory(get_peer_credentials(socket.get()), name);
    } else if (errno != ECONNREFUSED || attempt == tuning::max_join_attempts) {
      throw system_error{get_last_error(), "connect"};
    } else {
      std::this_thread::sleep_for(
          attempt * tuning::join_retry_step);  // The creator is between bind and listen.
    }
  }
  data_ = mmap(nullptr, byte_count, PROT_READ | PROT_WRITE, MAP_SHARED, memory_.get(), 0);
  if (data_ == MAP_FAILED) throw system_error{get_last_error(), "mmap"};
}

shared_memory::~shared_memory() { munmap(data_, byte_count_); }

}  // namespace doze::detail
