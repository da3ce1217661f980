// The table of MPI's collectives, which the library and the PMPI wrappers share.
#pragma once

namespace doze::detail {

/// The members that must have entered a collective before any member can complete it. This follows
/// from the data flow alone, so it holds for every algorithm. Except for a barrier, it holds only
/// if the collective moves data.
enum class collective_dependency : unsigned char {
  none,         ///< Some members may complete it before others have entered.
  root,         ///< Every member needs data from the root.
  all_members,  ///< Every member needs data from every member.
  barrier,      ///< As all_members, with no data.
};

struct collective_info {
  const char* name;  ///< As pending_operation::name shows it.
  collective_dependency dependency;
};

namespace collective_table {

using enum collective_dependency;

inline constexpr collective_info barrier_collective{"barrier", barrier};
inline constexpr collective_info broadcast{"broadcast", root};
inline constexpr collective_info scatter{"scatter", root};
inline constexpr collective_info allgather{"allgather", all_members};
inline constexpr collective_info alltoall{"alltoall", all_members};
inline constexpr collective_info allreduce{"allreduce", all_members};
inline constexpr collective_info reduce_scatter_block{"reduce-scatter", all_members};

// A member that only sends can complete early.
inline constexpr collective_info gather{"gather", none};
inline constexpr collective_info gatherv{"gatherv", none};
inline constexpr collective_info reduce{"reduce", none};
inline constexpr collective_info scan{"scan", none};
inline constexpr collective_info exscan{"exscan", none};

// A member's count may be zero.
inline constexpr collective_info scatterv{"scatterv", none};
inline constexpr collective_info allgatherv{"allgatherv", none};
inline constexpr collective_info alltoallv{"alltoallv", none};
inline constexpr collective_info alltoallw{"alltoallw", none};
inline constexpr collective_info reduce_scatter{"reduce-scatter", none};

// A member needs only its neighbors.
inline constexpr collective_info neighbor_allgather{"neighbor allgather", none};
inline constexpr collective_info neighbor_allgatherv{"neighbor allgatherv", none};
inline constexpr collective_info neighbor_alltoall{"neighbor alltoall", none};
inline constexpr collective_info neighbor_alltoallv{"neighbor alltoallv", none};
inline constexpr collective_info neighbor_alltoallw{"neighbor alltoallw", none};

}  // namespace collective_table
}  // namespace doze::detail
