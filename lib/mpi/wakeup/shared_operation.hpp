// What the wake-up protocol knows of an operation.
#pragma once

#include <cstddef>

#include <doze/mpi/detail/collective_table.hpp>

namespace doze::detail {

class rank_group;

/// Says which ranks can advance an operation.
enum class operation_type : unsigned char {
  local,  ///< It waits only for this process's other operations, or for nothing.
  send,
  receive,
  probe,
  collective,
  one_sided,       ///< An access or a synchronization at the origin.
  passive_target,  ///< Any rank may access this one's memory.
  unnotified,      ///< Nothing signals its steps: file access, or a request of unknown origin.
};

struct shared_operation {
  /// As `peer`: any member of `group` may be concerned.
  static constexpr int any_member = -1;
  /// As `peer`: a process outside MPI_COMM_WORLD.
  static constexpr int foreign_rank = -2;

  operation_type type = operation_type::local;
  /// `none` for a collective that moves no data.
  collective_dependency dependency = collective_dependency::none;
  /// A rank of MPI_COMM_WORLD. For a collective, the root.
  int peer = any_member;
  rank_group* group = nullptr;
  std::size_t byte_count = 0;  ///< Of a send.
};

}  // namespace doze::detail
