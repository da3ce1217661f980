// A small HTTP server that does not depend on MPI.
#pragma once

#include <utility>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>
#include <chrono>
#include <functional>
#include <set>

namespace service {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using request = http::request<http::string_body>;
using response = http::response<http::string_body>;
inline constexpr auto use_tuple = asio::as_tuple(asio::use_awaitable);

inline response make_text_response(http::status status, std::string body) {
  response result{status, 11, std::move(body)};
  result.set(http::field::content_type, "text/plain");
  result.set("X-Content-Type-Options", "nosniff");
  return result;
}

class http_server {
 public:
  using handler_type = std::function<asio::awaitable<response>(request&)>;
  static constexpr std::size_t body_limit = 1024;
  static constexpr std::chrono::seconds io_timeout{30};

  http_server(const asio::any_io_executor& executor, const asio::ip::tcp::endpoint& address,
              handler_type request_handler)
      : acceptor_(executor, address), request_handler_(std::move(request_handler)) {
    asio::co_spawn(executor, accept_connections(), asio::detached);
  }

  [[nodiscard]] unsigned get_port() const { return acceptor_.local_endpoint().port(); }

  /// Closes the port and the idle connections. Requests that have been read still receive a
  /// response.
  void stop() {
    acceptor_.close();
    for (boost::beast::tcp_stream* stream : reading_streams_) stream->close();
  }

 private:
  asio::awaitable<void> accept_connections() {
    while (acceptor_.is_open()) {
      auto [error, socket] = co_await acceptor_.async_accept(use_tuple);
      if (!error) {
        asio::co_spawn(acceptor_.get_executor(), serve_connection(std::move(socket)),
                       asio::detached);
      } else if (acceptor_.is_open()) {  // The likely cause is EMFILE.
        asio::steady_timer retry_timer{acceptor_.get_executor(), std::chrono::milliseconds{50}};
        co_await retry_timer.async_wait(use_tuple);
      }
    }
  }

  asio::awaitable<void> serve_connection(asio::ip::tcp::socket socket) {
    boost::beast::tcp_stream stream{std::move(socket)};
    boost::beast::flat_buffer buffer;
    for (bool keep_alive = true; keep_alive && acceptor_.is_open();) {
      http::request_parser<http::string_body> parser;
      parser.body_limit(body_limit);
      stream.expires_after(io_timeout);
      reading_streams_.insert(&stream);
      const auto [error, size] = co_await http::async_read(stream, buffer, parser, use_tuple);
      reading_streams_.erase(&stream);

      response reply;
      if (!error) {
        reply = co_await request_handler_(parser.get());
      } else if (error == http::error::body_limit) {
        reply = make_text_response(http::status::payload_too_large,
                                   "the body is over " + std::to_string(body_limit) + " bytes\n");
      } else if (error != http::error::end_of_stream &&
                 error.category() == make_error_code(http::error::bad_method).category()) {
        reply = make_text_response(http::status::bad_request,
                                   "malformed request: " + error.message() + '\n');
      } else {
        co_return;
      }
      keep_alive = !error && parser.get().keep_alive();
      reply.keep_alive(keep_alive);
      reply.prepare_payload();
      stream.expires_after(io_timeout);
      co_await http::async_write(stream, reply, asio::use_awaitable);
    }
    // Closing with unread input would reset the connection, and could lose the reply.
    stream.socket().shutdown(asio::socket_base::shutdown_send);
    stream.expires_after(std::chrono::milliseconds{200});
    for (std::array<char, 1024> discarded{};;)
      co_await stream.async_read_some(asio::buffer(discarded), asio::use_awaitable);
  }

  asio::ip::tcp::acceptor acceptor_;
  handler_type request_handler_;
  std::set<boost::beast::tcp_stream*> reading_streams_;
};

}  // namespace service
