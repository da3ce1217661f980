// Caches the library's comm_info as an attribute of its communicator.
#include "mpi/progress/engine.hpp"

namespace doze::detail {
namespace {

using shared_info = std::shared_ptr<const comm_info>;

int delete_attribute(MPI_Comm /*comm*/, int /*key*/, void* value, void* /*state*/) {
  delete static_cast<shared_info*>(value);
  return MPI_SUCCESS;
}

}  // namespace

shared_info get_comm_info(MPI_Comm comm) {
  const engine::access lock;
  engine::start();
  return get_comm_info_locked(comm);
}

shared_info get_comm_info_locked(MPI_Comm comm) {
  DOZE_ASSERT(engine::access::is_held());
  static int key = MPI_KEYVAL_INVALID;
  if (key == MPI_KEYVAL_INVALID) {
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, delete_attribute, &key, nullptr);
  }
  if (comm == MPI_COMM_NULL) {
    throw system_error{mpi::error::invalid_communicator, "the handle is MPI_COMM_NULL"};
  }
  void* value = nullptr;
  int is_present = 0;
  if (MPI_Comm_get_attr(comm, key, static_cast<void*>(&value), &is_present) != MPI_SUCCESS) {
    throw system_error{mpi::error::invalid_communicator, "MPI_Comm_get_attr rejected the handle"};
  }
  // On every call, because the application may have set its own handlers since the last.
  if (comm != MPI_COMM_WORLD) intercept_errors(comm);
  for (MPI_Comm predefined : {MPI_COMM_WORLD, MPI_COMM_SELF}) intercept_errors(predefined);
  if (is_present == 0) {
    value = new shared_info{query_communicator(comm)};
    MPI_Comm_set_attr(comm, key, value);
  }
  return *static_cast<shared_info*>(value);
}

}  // namespace doze::detail
