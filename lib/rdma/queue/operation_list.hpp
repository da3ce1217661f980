#pragma once

#include <boost/intrusive/list.hpp>

#include <doze/rdma/detail/operations.hpp>

#include "os/assert.hpp"

namespace doze::detail::verbs {

/// Operations in initiation order. It allocates nothing; an operation is in at most one such list.
template <class Op, class Hook = owner_list_hook>
using operation_list = boost::intrusive::list<Op, boost::intrusive::base_hook<Hook>,
                                              boost::intrusive::constant_time_size<false>>;

/// Unlinks and returns the oldest operation.
template <class Op>
Op& pop_front(operation_list<Op>& list) noexcept {
  DOZE_ASSERT(!list.empty());
  Op& op = list.front();
  list.pop_front();
  return op;
}

/// Unlinks `op`, which must be in `list`.
template <class Op>
void erase_operation(operation_list<Op>& list, rdma_op& op) noexcept {
  DOZE_ASSERT(!list.empty());
  list.erase(list.iterator_to(static_cast<Op&>(op)));
}

}  // namespace doze::detail::verbs
