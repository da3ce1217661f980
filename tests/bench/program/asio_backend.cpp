// Uses only the documented API, so that it also compiles against earlier releases of doze.
#include "asio_backend.hpp"

#include <doze/mpi.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "measurement.hpp"

namespace bench {
namespace {

namespace asio = boost::asio;
namespace mpi = doze::mpi;
using asio::use_awaitable;

constexpr mpi::tag message_tag{0};

enum class token_kind : std::uint8_t { use_awaitable, deferred, callback };

auto make_buffer(message_buffer buffer) {
  return mpi::buffer(buffer.data, buffer.count, buffer.datatype);
}

void throw_on_error(const doze::error_code& error) {
  if (error) throw doze::system_error{error};
}

class asio_backend final : public backend {
 public:
  explicit asio_backend(token_kind token) : token_(token) {
    // An application's context has other pending work, which makes Asio poll its reactor.
    acceptor_.async_wait(asio::socket_base::wait_read, [](doze::error_code) {});
    timer_.async_wait([](doze::error_code) {});
  }

  double reduce_maximum(double value) override {
    double maximum = 0;
    world_.async_allreduce(value, maximum, MPI_MAX, stop_handler{this});
    run_until_stopped();
    return maximum;
  }

  void send_message(message_buffer buffer) override {
    world_.async_send(make_buffer(buffer), peer_, message_tag, stop_handler{this});
    run_until_stopped();
  }

  void receive_messages(message_buffer buffer, int message_count) override {
    run_coroutine([&]() -> asio::awaitable<void> {
      for (int index = 0; index < message_count; ++index) {
        co_await world_.async_receive(make_buffer(buffer), peer_, message_tag, use_awaitable);
      }
    });
  }

  void receive_timestamps(std::span<double> latencies) override {
    run_coroutine([&]() -> asio::awaitable<void> {
      for (double& latency : latencies) {
        double send_time = 0;
        co_await world_.async_receive(send_time, peer_, message_tag, use_awaitable);
        latency = get_wall_time() - send_time;
      }
    });
  }

  void run_ping_pong(message_buffer buffer, int iteration_count) override {
    if (token_ == token_kind::callback) {
      ping_pong_handler{this, &buffer, 2 * iteration_count}();
      return run_until_stopped();
    }
    if (token_ == token_kind::deferred) {
      return run_awaited_ping_pong(buffer, iteration_count, asio::deferred);
    }
    run_awaited_ping_pong(buffer, iteration_count, use_awaitable);
  }

  void run_stream(std::span<double> values, int iteration_count) override {
    stream_state stream{*this, values, iteration_count};
    stream.start_transfers();
    run_until_stopped();
  }

  void run_collective(const collective_call& call, int iteration_count) override {
    run_coroutine([&]() -> asio::awaitable<void> {
      for (int iteration = 0; iteration < iteration_count; ++iteration) {
        co_await async_collective(call);
      }
    });
  }

  void run_halo_exchange(int iteration_count) override {
    const int rank_count = world_.size();
    const std::array neighbours{(rank_ + rank_count - 1) % rank_count, (rank_ + 1) % rank_count};
    run_coroutine([&]() -> asio::awaitable<void> {
      double value = 1;
      for (int iteration = 0; iteration < iteration_count; ++iteration) {
        value = run_computation(value);
        for (const int neighbour : neighbours) {
          co_await world_.async_send(value, neighbour, message_tag, use_awaitable);
        }
        for (const int neighbour : neighbours) {
          co_await world_.async_receive(value, neighbour, message_tag, use_awaitable);
        }
      }
    });
  }

  void open_window() override {
    mpi::window<double>::async_allocate(world_, 1, [this](doze::error_code error, auto window) {
      window_ = std::move(window);
      stop_handler{this}(error);
    });
    run_until_stopped();
  }

  void run_put_and_flush(int iteration_count) override {
    run_coroutine([&]() -> asio::awaitable<void> {
      const double value = 1;
      for (int iteration = 0; iteration < iteration_count; ++iteration) {
        co_await window_.async_put(value, peer_, 0, use_awaitable);
        co_await window_.async_flush(peer_, use_awaitable);
      }
    });
  }

  void close_window() override {
    window_.async_free(stop_handler{this});
    run_until_stopped();
  }

  void start_background_operation(const background_operation& operation) override {
    const mpi::communicator communicator{io_.get_executor(), operation.communicator};
    const mpi::tag tag{operation.tag};
    const auto handler = [this](doze::error_code error, const auto&... /*results*/) {
      throw_on_error(error);
      if (--background_operation_count_ == 0 && is_waiting_for_background_) io_.stop();
    };
    ++background_operation_count_;
    switch (operation.kind) {
      case background_kind::synchronous_send:
        return communicator.async_send_synchronous(make_buffer(operation.buffer), peer_, tag,
                                                   handler);
      case background_kind::receive:
        return communicator.async_receive(make_buffer(operation.buffer), peer_, tag, handler);
      case background_kind::probe:
        return communicator.async_receive_message<int>(peer_, tag, sizeof(int), handler);
    }
  }

  void wait_for_background_operations() override {
    is_waiting_for_background_ = true;
    if (background_operation_count_ > 0) run_until_stopped();
    is_waiting_for_background_ = false;
  }

 private:
  struct stop_handler {
    void operator()(doze::error_code error) const {
      throw_on_error(error);
      self->io_.stop();
    }

    asio_backend* self;
  };

  struct ping_pong_handler {
    void operator()(doze::error_code error = {}, const mpi::status& /*status*/ = {}) const {
      throw_on_error(error);
      if (remaining_operation_count == 0) return self->io_.stop();
      const ping_pong_handler next{self, buffer, remaining_operation_count - 1};
      if (remaining_operation_count % 2 == self->rank_) {
        self->world_.async_send(make_buffer(*buffer), self->peer_, message_tag, next);
      } else {
        self->world_.async_receive(make_buffer(*buffer), self->peer_, message_tag, next);
      }
    }

    asio_backend* self;
    const message_buffer* buffer;
    int remaining_operation_count;
  };

  struct stream_state {
    void start_transfers() {
      if (remaining_iteration_count-- == 0) return self.io_.stop();
      pending_count = values.size();
      const auto handler = [this](doze::error_code error, const auto&... /*status*/) {
        throw_on_error(error);
        if (--pending_count == 0) start_acknowledgement();
      };
      for (double& value : values) {
        self.rank_ == 0 ? self.world_.async_send(value, self.peer_, message_tag, handler)
                        : self.world_.async_receive(value, self.peer_, message_tag, handler);
      }
    }

    void start_acknowledgement() {
      const auto handler = [this](doze::error_code error, const auto&... /*status*/) {
        throw_on_error(error);
        start_transfers();
      };
      self.rank_ == 0 ? self.world_.async_receive(values.first(0), self.peer_, message_tag, handler)
                      : self.world_.async_send(values.first(0), self.peer_, message_tag, handler);
    }

    asio_backend& self;
    std::span<double> values;
    int remaining_iteration_count;
    std::size_t pending_count = 0;
  };

  void run_until_stopped() {
    io_.restart();
    io_.run();
  }

  /// `make_coroutine` outlives the coroutine, which may therefore use its captures.
  void run_coroutine(const std::function<asio::awaitable<void>()>& make_coroutine) {
    asio::co_spawn(io_, make_coroutine(), [this](const std::exception_ptr& error) {
      if (error) std::rethrow_exception(error);
      io_.stop();
    });
    run_until_stopped();
  }

  template <class Token>
  void run_awaited_ping_pong(message_buffer buffer, int iteration_count, Token token) {
    run_coroutine([&]() -> asio::awaitable<void> {
      for (int iteration = 0; iteration < iteration_count; ++iteration) {
        if (rank_ == 0) co_await world_.async_send(make_buffer(buffer), peer_, message_tag, token);
        co_await world_.async_receive(make_buffer(buffer), peer_, message_tag, token);
        if (rank_ == 1) co_await world_.async_send(make_buffer(buffer), peer_, message_tag, token);
      }
    });
  }

  asio::awaitable<void> async_collective(const collective_call& call) {
    switch (call.kind) {
      case collective_kind::barrier: return world_.async_barrier(use_awaitable);
      case collective_kind::allreduce:
        return world_.async_allreduce(call.input, call.output, MPI_SUM, use_awaitable);
      case collective_kind::alltoall:
        return world_.async_alltoall(call.input, call.output, use_awaitable);
      case collective_kind::gather:
        return world_.async_gather(call.input, call.output, 0, use_awaitable);
      case collective_kind::gatherv: {
        std::vector<int> counts(static_cast<std::size_t>(world_.size()));
        counts.at(1) = static_cast<int>(call.input.size());
        return world_.async_gatherv(rank_ == 1 ? call.input : call.input.first(0), call.output,
                                    mpi::layout{std::move(counts)}, 0, use_awaitable);
      }
      case collective_kind::scan:
        return world_.async_scan(call.input, call.output, MPI_SUM, use_awaitable);
    }
    std::unreachable();
  }

  token_kind token_;
  asio::io_context io_;
  asio::ip::tcp::acceptor acceptor_{io_, {asio::ip::address_v4::loopback(), 0}};
  asio::steady_timer timer_{io_, std::chrono::hours{24}};
  mpi::communicator world_{io_.get_executor(), MPI_COMM_WORLD};
  int rank_ = world_.rank();
  int peer_ = 1 - rank_;
  mpi::window<double> window_;
  int background_operation_count_ = 0;
  bool is_waiting_for_background_ = false;
};

}  // namespace

std::unique_ptr<backend> make_asio_backend(std::string_view mode) {
  if (mode == "use_awaitable") return std::make_unique<asio_backend>(token_kind::use_awaitable);
  if (mode == "deferred") return std::make_unique<asio_backend>(token_kind::deferred);
  if (mode == "callback") return std::make_unique<asio_backend>(token_kind::callback);
  throw std::invalid_argument{"unknown mode '" + std::string{mode} + "'"};
}

}  // namespace bench
