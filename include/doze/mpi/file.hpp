#pragma once

#include <string>

#include <doze/mpi/communicator.hpp>
#include <doze/mpi/detail/file_state.hpp>
#include <doze/mpi/detail/resource_handle.hpp>

namespace doze::mpi {

/// A copyable handle to a file that the ranks of a communicator have opened collectively.
///
/// Offsets are in bytes, unless the application sets a view on the native handle.
///
/// Signature of reads and writes: `void(error_code, status)`, with the count that was transferred.
/// Lifetimes: a borrowed buffer must remain valid until the handler runs.
/// Cancellation: ignored.
/// Thread safety: as for communicator.
/// Errors: a negative offset gives MPI_ERR_ARG, and an operation after async_close gives
/// error::closed. An operation on a default-constructed handle throws system_error.
class file {
 public:
  /// Constructs a handle that refers to no file.
  file() = default;

  /// Opens `path`, collectively. `mode` is a combination of MPI_MODE_ flags.
  ///
  /// Signature: `void(error_code, file)`.
  template <class Token = default_token>
  static auto async_open(const communicator& comm, std::string path, int mode, Token&& token = {}) {
    return detail::async_blocking_call<file>(
        get_communicator_state(comm), __func__, "open file",
        [parent = get_communicator_state(comm), path = std::move(path), mode](detail::named_op& op,
                                                                              file& result) {
          if (const int code = result.state_.create_state(*parent)) return code;
          return result.state_->open(op, result.state_.get_native_communicator(), path, mode);
        },
        std::forward<Token>(token));
  }

  /// Closes the file, collectively, after the reads and writes that were initiated earlier.
  ///
  /// Signature: `void(error_code)`.
  template <class Token = default_token>
  auto async_close(Token&& token = {}) const {
    return state_.async_close(__func__, "close file", std::forward<Token>(token));
  }

  /// Reads into `buffer` from `offset`.
  template <class Buffer, class Token = default_token>
  auto async_read_at(MPI_Offset offset, Buffer&& buffer, Token&& token = {}) const {
    return async_access(__func__, "file read", DOZE_MPI_LARGE(MPI_File_iread_at), offset,
                        detail::make_receive_argument(std::forward<Buffer>(buffer)),
                        std::forward<Token>(token));
  }

  /// Writes `buffer` at `offset`.
  template <class Buffer, class Token = default_token>
  auto async_write_at(MPI_Offset offset, Buffer&& buffer, Token&& token = {}) const {
    return async_access(__func__, "file write", DOZE_MPI_LARGE(MPI_File_iwrite_at), offset,
                        detail::make_send_argument(std::forward<Buffer>(buffer)),
                        std::forward<Token>(token));
  }

  /// The collective form of async_read_at.
  template <class Buffer, class Token = default_token>
  auto async_read_at_all(MPI_Offset offset, Buffer&& buffer, Token&& token = {}) const {
    return async_access(__func__, "collective file read", DOZE_MPI_LARGE(MPI_File_iread_at_all),
                        offset, detail::make_receive_argument(std::forward<Buffer>(buffer)),
                        std::forward<Token>(token));
  }

  /// The collective form of async_write_at.
  template <class Buffer, class Token = default_token>
  auto async_write_at_all(MPI_Offset offset, Buffer&& buffer, Token&& token = {}) const {
    return async_access(__func__, "collective file write", DOZE_MPI_LARGE(MPI_File_iwrite_at_all),
                        offset, detail::make_send_argument(std::forward<Buffer>(buffer)),
                        std::forward<Token>(token));
  }

  [[nodiscard]] MPI_File native_handle() const noexcept {
    return state_ ? state_->native_handle() : MPI_FILE_NULL;
  }

 private:
  /// `start` has the parameters of MPI_File_iread_at.
  template <class Start, class Argument, class Token>
  auto async_access(const char* function_name, const char* name, Start start, MPI_Offset offset,
                    Argument buffer, Token&& token) const {
    return state_.async_invoke<status>(
        {function_name, name, detail::op_kind::other},
        [start, offset, buffer = std::move(buffer)](detail::file_state& state, detail::named_op& op,
                                                    status&) {
          if (const int error = state.validate_access(op, offset, buffer)) return error;
          return start(state.native_handle(), offset, buffer.data, buffer.size(), buffer.datatype,
                       &op.request);
        },
        std::forward<Token>(token));
  }

  detail::resource_handle<detail::file_state> state_;
};

}  // namespace doze::mpi
