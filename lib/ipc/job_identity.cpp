#include "ipc/job_identity.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <thread>

namespace doze::detail {
namespace {

const char* get_variable(const char* name) {
  return std::getenv(name);  // NOLINT(concurrency-mt-unsafe): doze sets variables only in MPI_Init.
}

int parse_int(const char* text) { return static_cast<int>(std::strtol(text, nullptr, 10)); }

}  // namespace

std::string get_job_identity() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  std::string identity = host.data();
  const auto append_variable = [&](const char* name) {
    const char* value = get_variable(name);
    identity += std::string{"/"} + (value != nullptr ? value : "");
    return value != nullptr;
  };
  append_variable("PMI_SPAWNED");
  // Hydra's proxy created this socket, whatever scripts run between it and the rank.
  if (const char* socket = get_variable("PMI_FD")) {
    ucred proxy{};
    socklen_t size = sizeof proxy;
    getsockopt(parse_int(socket), SOL_SOCKET, SO_PEERCRED, &proxy, &size);
    if (proxy.pid != 0) return identity + std::to_string(proxy.pid);
  }
  if (append_variable("PMIX_NAMESPACE") || append_variable("PMI_PORT") ||
      append_variable("SLURM_STEP_ID")) {
    append_variable("PMIX_SERVER_URI2");
    append_variable("SLURM_JOB_ID");
    return identity;
  }
  return identity + std::to_string(getppid());
}

int get_local_rank_count() {
  for (const char* name :
       {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "PMI_LOCAL_SIZE", "PALS_LOCAL_SIZE"}) {
    if (const char* value = get_variable(name)) return parse_int(value);
  }
  return 0;
}

int get_ranks_per_cpu() {
  return get_local_rank_count() /
         static_cast<int>(std::max(std::thread::hardware_concurrency(), 1U));
}

}  // namespace doze::detail
