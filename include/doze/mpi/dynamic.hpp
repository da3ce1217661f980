// Dynamic process management. These MPI calls block until the other job responds, so each runs on
// a dedicated thread. Each is collective over `comm`.
//
// Signature: `void(error_code, std::optional<communicator>)`, with an intercommunicator.
// Cancellation: ignored.
// Errors: a thread level below thread_level::multiple gives error::unsupported.
#pragma once

#include <string>
#include <vector>

#include <doze/mpi/communicator.hpp>
#include <doze/mpi/detail/intercomm_thread.hpp>

namespace doze::detail {

template <class Token>
auto async_create_intercomm(const mpi::communicator& comm, const char* function_name,
                            const char* name, intercomm_thread::blocking_function function,
                            Token&& token) {
  return async_call<std::optional<mpi::communicator>>(
      get_communicator_state(comm), {function_name, name, op_kind::collective},
      [parent = get_communicator_state(comm), thread = intercomm_thread{std::move(function)}](
          named_op& op, std::optional<mpi::communicator>& result) mutable {
        MPI_Comm intercomm = MPI_COMM_NULL;
        const int code = thread.advance(op, intercomm);
        if (code == MPI_SUCCESS) result = mpi::communicator::adopt_handle(*parent, intercomm);
        return code;
      },
      std::forward<Token>(token));
}

}  // namespace doze::detail

namespace doze::mpi {

/// Waits for a job to connect to `port`, which comes from MPI_Open_port. Only the root uses `port`.
template <class Token = default_token>
auto async_accept(const communicator& comm, std::string port, int root, Token&& token = {}) {
  return detail::async_create_intercomm(
      comm, __func__, "accept",
      [port = std::move(port), root](MPI_Comm local, MPI_Comm* intercomm) {
        return MPI_Comm_accept(port.c_str(), MPI_INFO_NULL, root, local, intercomm);
      },
      std::forward<Token>(token));
}

/// Connects to the job that accepts on `port`. Only the root uses `port`.
template <class Token = default_token>
auto async_connect(const communicator& comm, std::string port, int root, Token&& token = {}) {
  return detail::async_create_intercomm(
      comm, __func__, "connect",
      [port = std::move(port), root](MPI_Comm local, MPI_Comm* intercomm) {
        return MPI_Comm_connect(port.c_str(), MPI_INFO_NULL, root, local, intercomm);
      },
      std::forward<Token>(token));
}

/// Starts `rank_count` processes of `program`. No shell interprets `arguments`.
template <class Token = default_token>
auto async_spawn(const communicator& comm, std::string program, std::vector<std::string> arguments,
                 int rank_count, int root, Token&& token = {}) {
  return detail::async_create_intercomm(
      comm, __func__, "spawn",
      [program = std::move(program), arguments = std::move(arguments), rank_count, root](
          MPI_Comm local, MPI_Comm* intercomm) mutable {
        std::vector<char*> argv(arguments.size() + 1);
        for (std::size_t i = 0; i < arguments.size(); ++i) argv[i] = arguments[i].data();
        return MPI_Comm_spawn(program.c_str(), argv.data(), rank_count, MPI_INFO_NULL, root, local,
                              intercomm, MPI_ERRCODES_IGNORE);
      },
      std::forward<Token>(token));
}

}  // namespace doze::mpi
