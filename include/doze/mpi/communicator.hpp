#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <doze/mpi/detail/communicator_creation.hpp>
#include <doze/mpi/neighbor_collectives.hpp>

namespace doze::mpi {

/// A cheap, copyable handle to an MPI communicator on an executor. Its messages are plain MPI.
///
/// Operations are passed to MPI in the order of their initiation, and may outlive the handle. Most
/// are declared in the base classes: see point_to_point.hpp, collectives.hpp, reductions.hpp and
/// neighbor_collectives.hpp. Those declared here create a communicator. Collectives that are
/// initiated after one of them wait for it. Except for async_duplicate, every member must make the
/// call through doze.
///
/// Signature: `void(error_code, std::optional<communicator>)`, empty on a rank that is not a
/// member of the new communicator.
/// Lifetimes: the new communicator is freed when its last handle is destroyed.
/// Cancellation: ignored.
/// Thread safety: any thread that MPI's thread level allows may initiate operations.
class communicator : public detail::neighbor_collectives {
 public:
  using executor_type = asio::any_io_executor;

  /// Borrows `handle`, which must remain valid until its operations have completed.
  /// Throws system_error if MPI is not running or `handle` is null, and std::invalid_argument if
  /// `executor` does not belong to an io_context.
  communicator(const executor_type& executor, MPI_Comm handle)
      : neighbor_collectives(std::make_shared<const detail::communicator_state>(
            executor, detail::require_communicator("communicator", handle))) {}

  /// For internal use.
  explicit communicator(detail::communicator_state_ptr state)
      : neighbor_collectives(std::move(state)) {}

  [[nodiscard]] const executor_type& get_executor() const noexcept { return state_->io.executor; }
  [[nodiscard]] int rank() const noexcept { return state_->comm->rank; }
  [[nodiscard]] int size() const noexcept { return state_->comm->size; }
  /// Returns the size of the remote group of an intercommunicator, and otherwise size().
  [[nodiscard]] int remote_size() const noexcept { return state_->comm->peer_count; }
  [[nodiscard]] MPI_Comm native_handle() const noexcept { return state_->comm->handle; }

  /// Duplicates the communicator with MPI_Comm_idup.
  template <class Token = default_token>
  auto async_duplicate(Token&& token = {}) const {
    return detail::async_call<std::optional<communicator>>(
        operation_state_, {__func__, "duplicate", detail::op_kind::collective},
        [parent = state_, created = MPI_COMM_NULL, is_started = false](
            detail::named_op& op, std::optional<communicator>& result) mutable {
          if (!std::exchange(is_started, true)) {
            op.next_step = detail::step::resume;
            return MPI_Comm_idup(op.comm->handle, &created, &op.request);
          }
          op.next_step = detail::step::done;
          if (op.error == MPI_SUCCESS) result = adopt_handle(*parent, created);
          return op.error;
        },
        std::forward<Token>(token));
  }

  /// Creates a communicator with any blocking collective call. `create(MPI_Comm parent,
  /// MPI_Comm* created)` returns an MPI error code, and must not throw or call doze. It runs once
  /// every member is about to run it; until then the io_context runs other handlers.
  template <class Create, class Token = default_token>
  auto async_create(Create create, Token&& token = {}) const {
    return async_create_as(
        __func__, std::forward<Token>(token),
        [create = std::move(create)](detail::named_op& op, MPI_Comm* created) mutable {
          return create(op.comm->handle, created);
        });
  }

  /// Groups the ranks by `color`, ordered by `key`. MPI_UNDEFINED as `color` excludes this rank.
  ///
  /// Errors: any other negative `color` also excludes this rank, and gives error::invalid_color.
  template <class Token = default_token>
  auto async_split(int color, int key, Token&& token = {}) const {
    return async_create_as(__func__, std::forward<Token>(token),
                           [color, key](detail::named_op& op, MPI_Comm* created) {
                             return detail::split_communicator(op, color, key, created);
                           });
  }

  /// Groups the ranks that can share memory.
  template <class Token = default_token>
  auto async_split_by_host(Token&& token = {}) const {
    return async_create_as(__func__, std::forward<Token>(token),
                           [](detail::named_op& op, MPI_Comm* created) {
                             return MPI_Comm_split_type(op.comm->handle, MPI_COMM_TYPE_SHARED, 0,
                                                        MPI_INFO_NULL, created);
                           });
  }

  /// Creates a Cartesian topology. Dimension `i` has `extents[i]` ranks, and is periodic if
  /// `periodic[i]` is not zero.
  ///
  /// Errors: MPI_ERR_DIMS if the two vectors differ in size.
  template <class Token = default_token>
  auto async_create_cartesian(std::vector<int> extents, std::vector<int> periodic,
                              Token&& token = {}) const {
    return async_create_as(__func__, std::forward<Token>(token),
                           [extents = std::move(extents), periodic = std::move(periodic)](
                               detail::named_op& op, MPI_Comm* created) {
                             return detail::create_cartesian(op, extents, periodic, created);
                           });
  }

  /// Creates a distributed graph topology in which this rank receives from `sources` and sends to
  /// `destinations`.
  template <class Token = default_token>
  auto async_create_graph(std::vector<int> sources, std::vector<int> destinations,
                          Token&& token = {}) const {
    return async_create_as(__func__, std::forward<Token>(token),
                           [sources = std::move(sources), destinations = std::move(destinations)](
                               detail::named_op& op, MPI_Comm* created) {
                             return detail::create_graph(op, sources, destinations, created);
                           });
  }

  /// For internal use. Takes ownership of `created`. Requires the engine's lock.
  static std::optional<communicator> adopt_handle(const detail::communicator_state& parent,
                                                  MPI_Comm created) {
    if (created == MPI_COMM_NULL) return {};
    return communicator{std::make_shared<const detail::communicator_state>(
        parent, detail::get_comm_info_locked(created))};
  }

 private:
  /// `create` has the signature `int(named_op&, MPI_Comm* created)`.
  template <class Token, class Create>
  auto async_create_as(const char* function_name, Token&& token, Create create) const {
    return detail::async_blocking_call<std::optional<communicator>>(
        operation_state_, function_name, "create communicator",
        [parent = state_, create = std::move(create)](detail::named_op& op,
                                                      std::optional<communicator>& result) mutable {
          MPI_Comm created = MPI_COMM_NULL;
          const int code = create(op, &created);
          if (code == MPI_SUCCESS) result = adopt_handle(*parent, created);
          return code;
        },
        std::forward<Token>(token));
  }
};

}  // namespace doze::mpi
