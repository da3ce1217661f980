// The program that links only MPI: the baseline, and the program that the launcher runs.
#include <exception>
#include <iostream>

#include "command_line.hpp"
#include "mpi_backend.hpp"

int main(int argc, char** argv) try {
  const bench::command_line command = bench::parse_command_line({argv, argv + argc});
  if (command.thread_level == MPI_THREAD_SINGLE) {
    MPI_Init(&argc, &argv);
  } else {
    int provided = 0;
    MPI_Init_thread(&argc, &argv, command.thread_level, &provided);
  }
  bench::run_workloads(command, *bench::make_mpi_backend(command.mode));
  MPI_Finalize();
} catch (const std::exception& error) {
  std::cerr << argv[0] << ": " << error.what() << '\n';
  return 1;
}
