#include "mpi/progress/error_handler.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <experimental/scope>
#include <stdexcept>
#include <string>
#include <thread>

#include "os/clock.hpp"
#include "os/log.hpp"
#include "policy/tuning.hpp"

namespace doze::detail {
namespace {

// A handler receives no context, and new communicators inherit it. So each original handler gets a
// replacement function of its own, which knows it by index.
constexpr std::size_t max_handlers = 32;

struct handler_pair {
  MPI_Errhandler original;
  MPI_Errhandler replacement;
};

std::array<handler_pair, max_handlers> handler_pairs;
std::size_t handler_count = 0;

void forward_error(const handler_pair& pair, MPI_Comm comm, int code) {
  if (pair.original == MPI_ERRORS_ARE_FATAL) {
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    MPI_Error_string(code, text.data(), &length);
    print_line("fatal error in the program's own MPI call: " + std::string{text.data()});
    abort_job(get_error_class(code));
  }
  // The original handler may throw.
  const std::experimental::scope_exit restore{
      [&] { MPI_Comm_set_errhandler(comm, pair.replacement); }};
  MPI_Comm_set_errhandler(comm, pair.original);
  MPI_Comm_call_errhandler(comm, code);
}

/// Under MPI_THREAD_MULTIPLE, MPICH calls a handler with the lock that forward_error() needs.
bool can_forward_to(MPI_Errhandler original) {
  return is_open_mpi || !is_thread_multiple() || original == MPI_ERRORS_ARE_FATAL;
}

template <std::size_t Index>
void on_error(MPI_Comm* comm, int* code, ...) {  // NOLINT(readability-non-const-parameter)
  if (!inside_doze) return forward_error(handler_pairs[Index], *comm, *code);
  handled_error = *code;
}

constexpr auto handler_functions = []<std::size_t... Index>(std::index_sequence<Index...>) {
  return std::array{&on_error<Index>...};
}(std::make_index_sequence<max_handlers>{});

}  // namespace

void intercept_errors(MPI_Comm comm) {
  MPI_Errhandler current = MPI_ERRHANDLER_NULL;
  MPI_Comm_get_errhandler(comm, &current);
  auto* const end = handler_pairs.begin() + handler_count;
  auto* const pair = std::find_if(handler_pairs.begin(), end, [&](const handler_pair& entry) {
    return entry.original == current || entry.replacement == current;
  });
  if (pair != end || current == MPI_ERRORS_RETURN || !can_forward_to(current)) {
    if (pair != end && pair->replacement != current) {
      MPI_Comm_set_errhandler(comm, pair->replacement);
    }
    MPI_Errhandler_free(&current);
    return;
  }
  if (handler_count == max_handlers) {
    throw std::length_error("doze supports 32 different MPI error handlers in a process");
  }
  pair->original = current;  // This reference is never released.
  MPI_Comm_create_errhandler(handler_functions[handler_count++], &pair->replacement);
  MPI_Comm_set_errhandler(comm, pair->replacement);
}

void abort_job(int code) noexcept {
  // MPICH's mpirun discards what is still in the pipe.
  const time_point deadline = get_time() + tuning::output_timeout;
  int unread_count = 0;
  while (ioctl(STDERR_FILENO, FIONREAD, &unread_count) == 0 && unread_count > 0 &&
         get_time() < deadline) {
    std::this_thread::sleep_for(1ms);
  }
  MPI_Abort(MPI_COMM_WORLD, code);
}

}  // namespace doze::detail
