// The Asio service that drives a scheduler from an io_context.
#pragma once

#include <doze/detail/asio.hpp>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/strand.hpp>
#include <memory>
#include <stdexcept>
#include <type_traits>

#include <doze/detail/operation.hpp>
#include <doze/detail/scheduler_interface.hpp>
#include <doze/detail/work_counter.hpp>

namespace doze::detail {

// The class is exported, so that all shared objects of a program use the same service id.
class DOZE_API scheduler_service final : public asio::execution_context::service,
                                         private scheduler_driver {
 public:
  using key_type = scheduler_service;
  // NOLINTNEXTLINE(bugprone-throwing-static-initialization): its constructor is empty.
  static inline asio::execution_context::id id;

  /// Throws std::invalid_argument unless `executor` belongs to an io_context.
  static scheduler_service& get_instance(const asio::any_io_executor& executor) {
    asio::execution_context& context = asio::query(executor, asio::execution::context);
    if (!belongs_to_io_context(executor) && !asio::has_service<scheduler_service>(context)) {
      throw std::invalid_argument(
          "doze: executor is neither the executor of an io_context nor a strand of one");
    }
    return asio::use_service<scheduler_service>(context);
  }

  explicit scheduler_service(asio::execution_context& context)
      : service(context),
        // NOLINTNEXTLINE(*-static-cast-downcast): get_instance() has checked the type.
        io_context_(static_cast<asio::io_context&>(context)),
        executor_(io_context_.get_executor()),
        erased_executor_(executor_),
        work_counter_(io_context_),
        scheduler_(make_scheduler(*this)),
        descriptor_(executor_, get_descriptor(*scheduler_)) {}

  [[nodiscard]] scheduler& get_scheduler() const noexcept { return *scheduler_; }

  /// Returns whether `executor` is the io_context's own. A time slice can then invoke a handler
  /// that is associated with it directly.
  template <class Executor>
  [[nodiscard]] bool is_context_executor(const Executor& executor) const noexcept {
    if constexpr (std::is_same_v<Executor, asio::any_io_executor>) {
      return executor == erased_executor_;
    } else if constexpr (std::is_same_v<Executor, context_executor>) {
      return executor == executor_;
    } else {
      return false;
    }
  }

 private:
  using context_executor = asio::io_context::executor_type;

  /// Waits on a descriptor that the scheduler owns.
  struct borrowed_descriptor : asio::posix::basic_descriptor<context_executor> {
    borrowed_descriptor(const context_executor& executor, int descriptor)
        : basic_descriptor(executor, descriptor) {}
    ~borrowed_descriptor() { release(); }
  };

  struct slice_handler {
    using allocator_type = pool_allocator<void>;
    [[nodiscard]] static allocator_type get_allocator() noexcept { return {}; }

    void operator()() const { run_slice(self->get_scheduler(), slice_trigger::posted); }
    void operator()(const boost::system::error_code& /*error*/) const {
      self->work_counter_.increment();  // Reverses the decrement in watch_descriptor().
      run_slice(self->get_scheduler(), slice_trigger::descriptor);
    }

    scheduler_service* self;
  };

  static bool belongs_to_io_context(const asio::any_io_executor& executor) {
    using tracked_executor = tracked_executor_t<context_executor>;
    if (executor.target<context_executor>() != nullptr) return true;
    if (const auto* strand = executor.target<asio::strand<asio::any_io_executor>>()) {
      return belongs_to_io_context(strand->get_inner_executor());
    }
    return executor.target<tracked_executor>() != nullptr ||
           executor.target<asio::strand<context_executor>>() != nullptr ||
           executor.target<asio::strand<tracked_executor>>() != nullptr;
  }

  void shutdown() override { shut_down(*scheduler_); }

  void post_slice() override { asio::post(executor_, slice_handler{this}); }

  // The wait is excluded from the io_context's work count, so that it can remain pending across
  // sleeps while keep_running() alone determines when run() returns. The calling time slice counts
  // as work, so the count cannot reach zero here.
  void watch_descriptor() override {
    descriptor_.async_wait(borrowed_descriptor::wait_read, slice_handler{this});
    work_counter_.decrement();
  }

  void keep_running(bool keep) noexcept override {
    keep ? work_counter_.increment() : work_counter_.decrement();
  }

  [[nodiscard]] bool stopped() const noexcept override { return io_context_.stopped(); }

  asio::io_context& io_context_;
  context_executor executor_;
  asio::any_io_executor erased_executor_;
  work_counter work_counter_;
  std::shared_ptr<scheduler> scheduler_;
  borrowed_descriptor descriptor_;
};

/// The executor of an I/O object, with the service of its io_context.
struct io_executor {
  explicit io_executor(asio::any_io_executor object_executor)
      : executor(std::move(object_executor)),
        service(&scheduler_service::get_instance(executor)),
        is_context_executor(service->is_context_executor(executor)) {}

  asio::any_io_executor executor;
  scheduler_service* service;
  bool is_context_executor;  // False for a strand.
};

}  // namespace doze::detail
