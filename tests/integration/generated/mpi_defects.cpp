#include "mpi_defects.hpp"

#include <mpi.h>

#include <array>
#include <cstdlib>
#include <string_view>

namespace generated {
namespace {

bool has_variable(const char* name, std::string_view value) {
  const char* actual_value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return actual_value != nullptr && actual_value == value;
}

mpi_defects detect_mpi_defects() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  const std::string_view version = text.data();
  const bool is_open_mpi = version.starts_with("Open MPI");
  const bool is_open_mpi_4 = version.starts_with("Open MPI v4");
  const bool is_mpich_4_0 = version.starts_with("MPICH Version:\t4.0");
  const bool is_mvapich = version.starts_with("MVAPICH");
  int rank_count = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
  int thread_level = 0;
  MPI_Query_thread(&thread_level);
  const bool uses_osc_pt2pt = is_open_mpi_4 && has_variable("OMPI_MCA_osc", "pt2pt");
  const bool uses_osc_rdma = is_open_mpi && has_variable("OMPI_MCA_osc", "rdma");
  const bool uses_osc_ucx = is_open_mpi && has_variable("OMPI_MCA_osc", "ucx");
  const bool uses_ch4_ucx = has_variable("MPIR_CVAR_CH4_NETMOD", "ucx");
  const bool uses_ch4_ofi = has_variable("MPIR_CVAR_CH4_NETMOD", "ofi");

  mpi_defects defects;
  defects.breaks_asymmetric_alltoallw = is_mpich_4_0;
  defects.breaks_in_place_reduce = is_mpich_4_0;
  defects.breaks_strided_allgatherv = !is_open_mpi;
  defects.miscounts_window_posts = !is_open_mpi;
  defects.breaks_any_source = !is_open_mpi && !is_mpich_4_0 && (uses_ch4_ucx || uses_ch4_ofi);
  defects.breaks_strided_access = is_mvapich && uses_ch4_ofi;
  defects.breaks_noncommutative_ops = is_mvapich;
  defects.breaks_intercommunicator_bcast = is_mvapich;
  defects.blocks_collectives_in_epochs =
      is_mvapich || (version.starts_with("MPICH") && !is_mpich_4_0);
  defects.breaks_early_comm_free = is_mvapich;
  defects.breaks_statuses = !is_open_mpi && !is_mpich_4_0;
  defects.breaks_concurrent_creation = is_open_mpi;
  defects.breaks_matched_synchronous_send = is_open_mpi && has_variable("OMPI_MCA_mtl", "ofi");
  defects.breaks_get_accumulate = is_open_mpi;
  defects.lacks_win_create =
      is_open_mpi && has_variable("OMPI_MCA_btl_vader_single_copy_mechanism", "none");
  defects.breaks_windows = (uses_osc_pt2pt && thread_level == MPI_THREAD_MULTIPLE) ||
                           (is_open_mpi_4 && uses_osc_ucx) ||
                           ((uses_osc_rdma || uses_osc_ucx) && rank_count > 2);
  return defects;
}

}  // namespace

const mpi_defects& get_mpi_defects() {
  static const mpi_defects defects = detect_mpi_defects();
  return defects;
}

}  // namespace generated
