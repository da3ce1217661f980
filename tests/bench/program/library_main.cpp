// The program that links doze. Its modes are those of make_asio_backend, and "direct", which makes
// blocking MPI calls.
#include <doze/mpi/environment.hpp>

#include <exception>
#include <iostream>

#include "asio_backend.hpp"
#include "command_line.hpp"
#include "mpi_backend.hpp"

int main(int argc, char** argv) try {
  using doze::mpi::thread_level;
  const bench::command_line command = bench::parse_command_line({argv, argv + argc});
  const doze::mpi::environment environment{argc, argv,
                                           command.thread_level == MPI_THREAD_MULTIPLE
                                               ? thread_level::multiple
                                               : thread_level::serialized};
  const auto backend = command.mode == "direct" ? bench::make_mpi_backend("blocking")
                                                : bench::make_asio_backend(command.mode);
  bench::run_workloads(command, *backend);
} catch (const std::exception& error) {
  std::cerr << argv[0] << ": " << error.what() << '\n';
  return 1;
}
