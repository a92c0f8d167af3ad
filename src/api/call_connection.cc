#include "api/call_connection.h"

#include <arpa/inet.h>
#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "api/grpc_status.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/steady_clock.h"

namespace fairshare {
namespace {

// Before a message: a byte that says whether it is compressed, and four for its length.
constexpr size_t kPrefixBytes = 5;
// grpc-timeout has at most eight digits.
constexpr int64_t kMostTimeoutMillis = 99'999'999;

absl::string_view TextOf(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

std::string WithPrefix(const std::string& message) {
  std::string framed(kPrefixBytes, '\0');
  const uint32_t size = htonl(message.size());
  std::memcpy(&framed[1], &size, sizeof size);
  return framed + message;
}

std::string PercentDecoded(absl::string_view text) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    uint32_t byte = 0;
    const bool is_escape = text[at] == '%' && at + 2 < text.size() &&
                           absl::SimpleHexAtoi(text.substr(at + 1, 2), &byte);
    decoded += is_escape ? static_cast<char>(byte) : text[at];
    if (is_escape) at += 2;
  }
  return decoded;
}

absl::Status StatusIn(std::map<std::string, std::string>& headers) {
  int code = 0;
  if (!absl::SimpleAtoi(headers["grpc-status"], &code))
    return absl::UnavailableError("the call ended with no gRPC status");
  std::string details;
  absl::Base64Unescape(headers["grpc-status-details-bin"], &details);
  return StatusFromWire(code, PercentDecoded(headers["grpc-message"]), details);
}

}  // namespace

absl::StatusOr<std::unique_ptr<CallConnection>> CallConnection::Open(const std::string& address,
                                                                     const ChannelOptions& options,
                                                                     Pings pings,
                                                                     absl::Duration timeout) {
  ASSIGN_OR_RETURN(std::unique_ptr<Socket> socket,
                   Socket::Open(address, options, std::min(pings.answer, timeout)));
  return std::make_unique<CallConnection>(std::move(socket), address, options.tls, pings);
}

CallConnection::CallConnection(std::unique_ptr<Socket> socket, std::string address, bool tls,
                               Pings pings)
    : socket_(std::move(socket)),
      address_(std::move(address)),
      tls_(tls),
      pings_(pings),
      last_heard_(SteadyNow()) {
  nghttp2_session_callbacks* callbacks = nullptr;
  nghttp2_session_callbacks_new(&callbacks);
  nghttp2_session_callbacks_set_on_header_callback(
      callbacks, [](nghttp2_session*, const nghttp2_frame* frame, const uint8_t* name,
                    size_t name_size, const uint8_t* value, size_t value_size, uint8_t, void* all) {
        const absl::string_view key = TextOf(name, name_size);
        if (key == "grpc-status" || key == "grpc-message" || key == "grpc-status-details-bin")
          (*static_cast<Exchanges*>(all))[frame->hd.stream_id].headers[std::string(key)] =
              std::string(TextOf(value, value_size));
        return 0;
      });
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
      callbacks,
      [](nghttp2_session*, uint8_t, int32_t stream, const uint8_t* data, size_t size, void* all) {
        absl::StrAppend(&(*static_cast<Exchanges*>(all))[stream].received, TextOf(data, size));
        return 0;
      });
  nghttp2_session_callbacks_set_on_stream_close_callback(
      callbacks, [](nghttp2_session*, int32_t stream, uint32_t, void* all) {
        (*static_cast<Exchanges*>(all))[stream].is_over = true;
        return 0;
      });
  nghttp2_session* session = nullptr;
  nghttp2_session_client_new(&session, callbacks, &exchanges_);
  nghttp2_session_callbacks_del(callbacks);
  session_.reset(session, nghttp2_session_del);
  const std::array<nghttp2_settings_entry, 2> settings = {
      {{NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
       {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, NGHTTP2_MAX_WINDOW_SIZE}}};
  nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, NGHTTP2_MAX_WINDOW_SIZE);
}

absl::Status CallConnection::Call(const OutgoingCall& call, google::protobuf::Message& response) {
  has_given_up_ = true;
  ASSIGN_OR_RETURN(const auto started, Start(call));
  RETURN_IF_ERROR(AwaitEnd(started->second, SteadyNow() + call.timeout));
  has_given_up_ = false;
  Exchange exchange = std::move(exchanges_.extract(started).mapped());
  RETURN_IF_ERROR(StatusIn(exchange.headers));
  const std::string& answer = exchange.received;
  const bool is_read = answer.size() >= kPrefixBytes && answer[0] == 0 &&
                       response.ParseFromArray(answer.data() + kPrefixBytes,
                                               static_cast<int>(answer.size() - kPrefixBytes));
  return is_read ? absl::OkStatus() : absl::InternalError("the daemon's answer cannot be read");
}

void CallConnection::SendAhead(const OutgoingCall& call) {
  // That Call meets a failure again, and reports it.
  if (Start(call).ok()) Trade(absl::ZeroDuration()).IgnoreError();
}

absl::StatusOr<CallConnection::Exchanges::iterator> CallConnection::Start(
    const OutgoingCall& call) {
  Exchange fresh{.path = call.path, .sending = WithPrefix(call.request.SerializeAsString())};
  const auto ahead = std::ranges::find_if(exchanges_, [&](const auto& each) {
    return each.second.path == fresh.path && each.second.sending == fresh.sending;
  });
  if (ahead != exchanges_.end()) return ahead;
  const int64_t millis = std::min(absl::ToInt64Milliseconds(call.timeout), kMostTimeoutMillis);
  std::vector<std::pair<std::string, std::string>> headers = {
      {":method", "POST"},
      {":scheme", tls_ ? "https" : "http"},
      {":path", call.path},
      {":authority", address_},
      {"te", "trailers"},
      {"content-type", "application/grpc"},
      {"grpc-timeout", absl::StrCat(millis, "m")}};
  if (!call.authorization.empty()) headers.emplace_back("authorization", call.authorization);
  std::vector<nghttp2_nv> pairs;
  pairs.reserve(headers.size());
  for (auto& [name, value] : headers) {
    pairs.push_back({reinterpret_cast<uint8_t*>(name.data()),
                     reinterpret_cast<uint8_t*>(value.data()), name.size(), value.size()});
  }
  const nghttp2_data_provider body{
      .read_callback = [](nghttp2_session*, int32_t stream, uint8_t* buffer, size_t room,
                          uint32_t* flags, nghttp2_data_source*, void* all) {
        Exchange& exchange = (*static_cast<Exchanges*>(all))[stream];
        const size_t size =
            exchange.sending.copy(reinterpret_cast<char*>(buffer), room, exchange.sent);
        exchange.sent += size;
        if (exchange.sent == exchange.sending.size()) *flags |= NGHTTP2_DATA_FLAG_EOF;
        return static_cast<ssize_t>(size);
      }};
  const int32_t stream =
      nghttp2_submit_request(session_.get(), nullptr, pairs.data(), pairs.size(), &body, nullptr);
  if (stream < 0) return absl::UnavailableError(nghttp2_strerror(stream));
  return exchanges_.emplace(stream, std::move(fresh)).first;
}

absl::Status CallConnection::AwaitEnd(const Exchange& exchange, absl::Time deadline) {
  bool has_pinged = false;
  while (!exchange.is_over) {
    const absl::Duration silence = has_pinged ? pings_.answer : pings_.after_silence;
    ASSIGN_OR_RETURN(const bool has_heard, Trade(std::min(silence, deadline - SteadyNow())));
    if (exchange.received.size() > kPrefixBytes + limits::kMessageBytes)
      return Exhausted("the answer is larger than ", limits::kMessageBytes, " bytes");
    if (exchange.is_over) break;
    if (SteadyNow() >= deadline) return absl::DeadlineExceededError("Deadline Exceeded");
    if (has_pinged && !has_heard) return absl::UnavailableError("it does not answer a ping");
    has_pinged = !has_heard;
    if (has_pinged) nghttp2_submit_ping(session_.get(), NGHTTP2_FLAG_NONE, nullptr);
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> CallConnection::Trade(absl::Duration wait) {
  std::string due;
  const uint8_t* piece = nullptr;
  for (ssize_t size = 0; (size = nghttp2_session_mem_send(session_.get(), &piece)) > 0;)
    absl::StrAppend(&due, TextOf(piece, size));
  RETURN_IF_ERROR(socket_->Send(due));
  if (nghttp2_session_want_read(session_.get()) == 0)
    return absl::UnavailableError("it has ended the connection, or does not speak HTTP/2");
  ASSIGN_OR_RETURN(const absl::string_view bytes, socket_->Receive(wait));
  if (bytes.empty()) return false;
  last_heard_ = SteadyNow();
  const ssize_t taken = nghttp2_session_mem_recv(
      session_.get(), reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  if (taken < 0) return absl::UnavailableError(nghttp2_strerror(static_cast<int>(taken)));
  return true;
}

bool CallConnection::CanCall() {
  // A router on the way may have forgotten a connection that was silent for long.
  if (SteadyNow() - last_heard_ > pings_.after_silence) return false;
  absl::StatusOr<bool> has_heard = true;
  while (has_heard.ok() && *has_heard) has_heard = Trade(absl::ZeroDuration());
  return has_heard.ok() && nghttp2_session_check_request_allowed(session_.get()) != 0;
}

}  // namespace fairshare
