// Over UCX's TCP transport, MPICH 4.0 can hang in MPI_Finalize, with or without doze: a rank that
// has disconnected stops answering one that has not. So after their last call the ranks pass a
// barrier outside MPI, by each appending a byte to a file that launch-ranks creates. They then skip
// the disconnect.
#include <mpi.h>

#ifdef MPICH

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <thread>

namespace {

bool has_passed_barrier = false;

int wait_at_file_barrier(MPI_Comm /*comm*/, int /*key*/, void* value, void* /*state*/) {
  const char* file = static_cast<const char*>(value);
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  std::ofstream{file, std::ios::app} << '.';
  while (std::filesystem::file_size(file) < static_cast<unsigned>(size)) {
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
  has_passed_barrier = true;
  return MPI_SUCCESS;
}

}  // namespace

extern "C" void* ucp_disconnect_nb(void* endpoint) {
  if (has_passed_barrier) return nullptr;
  return reinterpret_cast<void* (*)(void*)>(dlsym(RTLD_NEXT, "ucp_disconnect_nb"))(endpoint);
}

int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  const int code = PMPI_Init_thread(argc, argv, required, provided);
  char* file = std::getenv("DOZE_TEST_BARRIER_FILE");  // NOLINT(concurrency-mt-unsafe)
  if (file == nullptr) return code;
  // MPICH deletes these attributes after MPI_COMM_SELF's, where doze finishes its transfers.
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, wait_at_file_barrier, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_WORLD, key, file);
  return code;
}

int MPI_Init(int* argc, char*** argv) {
  int provided = 0;
  return MPI_Init_thread(argc, argv, MPI_THREAD_SINGLE, &provided);
}

#endif
