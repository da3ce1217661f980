#pragma once

#include <doze/mpi/detail/request_op.hpp>

namespace doze::detail {

/// The properties of an operation that the wake-up protocol and the diagnostics use.
struct operation_info {
  operation_info(const char* function, const char* operation_name, op_kind operation_kind,
                 int peer_rank = request_op::unknown, int tag_value = request_op::unknown) noexcept
      : function_name(function),
        name(operation_name),
        kind(operation_kind),
        peer(peer_rank),
        tag(tag_value) {}

  operation_info(const char* function, const collective_info& collective,
                 int root = request_op::unknown) noexcept
      : function_name(function),
        name(collective.name),
        kind(op_kind::collective),
        peer(root),
        dependency(collective.dependency) {}

  void apply_to(request_op& op) const noexcept {
    op.name = name;
    op.kind = kind;
    op.peer = peer;
    op.tag = tag;
    op.dependency = dependency;
  }

  const char* function_name;  ///< The prefix of error messages.
  const char* name;           ///< The value of pending_operation::name.
  op_kind kind;
  int peer = request_op::unknown;
  int tag = request_op::unknown;
  collective_dependency dependency = collective_dependency::none;
};

}  // namespace doze::detail
