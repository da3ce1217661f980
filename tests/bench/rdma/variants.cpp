#include "variants.hpp"

#include <doze/rdma.hpp>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/io_context.hpp>

#include "rdma/plain_verbs.hpp"

namespace doze::bench {
namespace {

namespace plain = test::plain;

/// The exchange as a state machine, so that every variant posts the same work in the same order.
/// Receives are always posted before the peer can send, as plain verbs on iWARP require.
template <class Transport>
class exchange_driver {
 public:
  exchange_driver(Transport& transport, const exchange_parameters& parameters,
                  const peer_context& context)
      : transport_(transport), parameters_(parameters), context_(context) {}

  void post_initial_receives() {
    if (!context_.is_client) post_window_receives();
  }

  void start() {
    context_.on_round(0);
    if (context_.is_client) start_round();
  }

  void on_sent() {
    --pending_send_count_;
    advance();
  }

  void on_received() {
    if (--pending_receive_count_ == 0 && !context_.is_client) context_.on_arrival();
    advance();
  }

  [[nodiscard]] bool is_finished() const noexcept {
    return round_ == context_.round_limit && pending_send_count_ == 0;
  }

 private:
  void post_window_receives() {
    pending_receive_count_ = parameters_.window_size;
    for (int n = 0; n < parameters_.window_size; ++n)
      transport_.post_receive(parameters_.message_size);
  }

  void start_round() {
    pending_receive_count_ = 1;
    pending_send_count_ += parameters_.window_size;
    transport_.post_receive(parameters_.get_reply_size());
    for (int n = 0; n < parameters_.window_size; ++n)
      transport_.post_send(parameters_.message_size);
  }

  void advance() {
    if (pending_receive_count_ != 0 || round_ == context_.round_limit) return;
    context_.on_round(++round_);
    if (context_.is_client) {
      if (round_ < context_.round_limit) start_round();
      return;
    }
    if (round_ < context_.round_limit) post_window_receives();
    ++pending_send_count_;
    transport_.post_send(parameters_.get_reply_size());
  }

  Transport& transport_;
  const exchange_parameters& parameters_;
  const peer_context& context_;
  int round_ = 0;
  int pending_send_count_ = 0;
  int pending_receive_count_ = 0;
};

class verbs_transport {
 public:
  verbs_transport(const exchange_parameters& parameters, const peer_context& context)
      : driver(*this, parameters, context), message_size_(parameters.message_size) {
    if (context.is_client) {
      endpoint_.resolve(context.address, context.wait_for_port());
    } else {
      context.publish_port(endpoint_.listen(context.address));
      endpoint_.wait_for_request();
    }
    channel = plain::take_ownership<ibv_destroy_comp_channel>(
        ibv_create_comp_channel(endpoint_.get_context()));
    queue = plain::take_ownership<ibv_destroy_cq>(
        ibv_create_cq(endpoint_.get_context(), 512, {}, channel.get(), 0));
    endpoint_.create_queue_pair(queue.get(), queue.get(), 2 * message_size_);
    driver.post_initial_receives();
    context.is_client ? endpoint_.connect() : endpoint_.accept();
    endpoint_.wait_until_established();
  }

  void post_send(std::size_t bytes) { endpoint_.post_send(0, bytes); }
  void post_receive(std::size_t bytes) { endpoint_.post_receive(1, message_size_, bytes); }

  void process_entries(std::size_t count) {
    for (const ibv_wc& entry : std::span{entries}.first(count)) {
      if (entry.status != IBV_WC_SUCCESS) throw system_error{rdma::make_error_code(entry.status)};
      entry.wr_id == 1 ? driver.on_received() : driver.on_sent();
    }
  }

  bool poll() {
    const int count = ibv_poll_cq(queue.get(), static_cast<int>(entries.size()), entries.data());
    plain::check_result(std::min(count, 0), "ibv_poll_cq");
    process_entries(static_cast<std::size_t>(count));
    return count > 0;
  }

  exchange_driver<verbs_transport> driver;
  std::unique_ptr<ibv_comp_channel, plain::deleter<ibv_destroy_comp_channel>> channel;
  std::unique_ptr<ibv_cq, plain::deleter<ibv_destroy_cq>> queue;
  std::array<ibv_wc, 32> entries{};

 private:
  plain::endpoint endpoint_;
  std::size_t message_size_;
};

void run_busy_poll(verbs_transport& transport) {
  transport.driver.start();
  while (!transport.driver.is_finished()) transport.poll();
}

void run_blocking(verbs_transport& transport) {
  transport.driver.start();
  unsigned event_count = 0;
  for (bool is_armed = false; !transport.driver.is_finished();) {
    if (transport.poll()) continue;
    if (std::exchange(is_armed, !is_armed)) {
      ibv_cq* source = nullptr;
      void* user_context = nullptr;
      plain::check_result(ibv_get_cq_event(transport.channel.get(), &source, &user_context),
                          "ibv_get_cq_event");
      ++event_count;
    } else {
      plain::check_result(ibv_req_notify_cq(transport.queue.get(), 0), "ibv_req_notify_cq");
    }
  }
  ibv_ack_cq_events(transport.queue.get(), event_count);
}

void poll_next(rdma::completion_queue& queue, verbs_transport& transport) {
  queue.async_poll(transport.entries, [&](error_code error, std::size_t count) {
    if (error) throw system_error{error};
    transport.process_entries(count);
    if (!transport.driver.is_finished()) poll_next(queue, transport);
  });
}

void run_completion_queue(asio::io_context& io, verbs_transport& transport) {
  rdma::completion_queue queue{io.get_executor(), transport.queue.get()};
  transport.driver.start();
  poll_next(queue, transport);
  io.run();
}

class connection_transport {
 public:
  connection_transport(asio::io_context& io, const exchange_parameters& parameters,
                       const peer_context& context, const rdma::connection_options& options,
                       bool is_cancellable)
      : driver(*this, parameters, context),
        message_size_(parameters.message_size),
        signals_(is_cancellable ? static_cast<std::size_t>(parameters.window_size) : 0),
        connection_(io.get_executor(), options) {
    bool is_ready = false;
    const auto on_step_completed = [&](error_code error) {
      if (error) throw system_error{error};
      is_ready = true;
    };
    const auto wait_for_step = [&] {
      for (io.restart(); !std::exchange(is_ready, false);) io.run_one();
      io.restart();
    };
    rdma::endpoint endpoint{asio::ip::make_address(context.address), 0};
    if (context.is_client) {
      endpoint.port(context.wait_for_port());
      connection_.async_connect(endpoint, on_step_completed);
    } else {
      rdma::acceptor acceptor{io.get_executor(), endpoint, options};
      context.publish_port(acceptor.local_endpoint().port());
      acceptor.async_next_request([&](error_code error, rdma::connection request) {
        connection_ = std::move(request);
        on_step_completed(error);
      });
      wait_for_step();
    }
    if (context.is_client) wait_for_step();
    memory_ = {connection_.get_device(), 2 * message_size_};
    driver.post_initial_receives();
    if (context.is_client) return;
    connection_.async_accept(on_step_completed);
    wait_for_step();
  }

  void post_send(std::size_t bytes) {
    connection_.async_send(memory_.slice(0, bytes), [this](error_code error) {
      if (error) throw system_error{error};
      driver.on_sent();
    });
  }

  void post_receive(std::size_t bytes) {
    const auto handler = [this](error_code error, auto) {
      if (error) throw system_error{error};
      driver.on_received();
    };
    if (signals_.empty())
      return connection_.async_receive(memory_.slice(message_size_, bytes), handler);
    signal_index_ = (signal_index_ + 1) % signals_.size();
    connection_.async_receive(
        memory_.slice(message_size_, bytes),
        asio::bind_cancellation_slot(signals_[signal_index_].slot(), handler));
  }

  exchange_driver<connection_transport> driver;

 private:
  std::size_t message_size_;
  std::vector<asio::cancellation_signal> signals_;
  std::size_t signal_index_ = 0;
  rdma::connection connection_;
  rdma::memory_region memory_;
};

}  // namespace

void run_variant(std::string_view variant, const exchange_parameters& parameters,
                 const peer_context& context) {
  asio::io_context io;
  if (variant.ends_with("+spin")) set_wait_policy(io.get_executor(), wait_policy::spin());
  if (variant.ends_with("+sleep")) set_wait_policy(io.get_executor(), wait_policy::sleep());
  variant = variant.substr(0, variant.find('+'));
  if (variant == "connection" || variant == "no_flow_control" || variant == "small_slots" ||
      variant == "cancellable") {
    rdma::connection_options options{.flow_control = variant != "no_flow_control"};
    if (variant == "small_slots") options.staging_slot_size = 16'384;
    connection_transport transport{io, parameters, context, options, variant == "cancellable"};
    transport.driver.start();
    io.run();
    context.on_finished();
    return;
  }
  verbs_transport transport{parameters, context};
  if (variant == "busy_poll") {
    run_busy_poll(transport);
  } else if (variant == "blocking") {
    run_blocking(transport);
  } else if (variant == "completion_queue") {
    run_completion_queue(io, transport);
  } else {
    throw std::invalid_argument{"unknown variant '" + std::string{variant} + "'"};
  }
  context.on_finished();
}

void run_saturated_writes(const std::string& address, int completion_count) {
  asio::io_context io;
  const auto throw_if_failed = [](error_code error) {
    if (error) throw system_error{error};
  };
  rdma::acceptor acceptor{io.get_executor(), {asio::ip::make_address(address), 0}};
  rdma::connection client{io.get_executor()};
  rdma::connection server{io.get_executor()};
  client.async_connect(acceptor.local_endpoint(), throw_if_failed);
  acceptor.async_next_request([&](error_code error, rdma::connection request) {
    throw_if_failed(error);
    server = std::move(request);
    server.async_accept(throw_if_failed);
  });
  io.run();

  const rdma::memory_region memory{client.get_device(), 16, rdma::access::remote_write};
  const auto write_next = [&](const auto& self) -> void {
    if (completion_count-- <= 0) return;
    client.async_write(memory.slice(0, 8), memory.remote().slice(8), [&](error_code error) {
      throw_if_failed(error);
      self(self);
    });
  };
  for (int n = 0; n < 64; ++n) write_next(write_next);
  io.restart();
  io.run();
}

}  // namespace doze::bench
