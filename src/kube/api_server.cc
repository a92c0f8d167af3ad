#include "kube/api_server.h"

#include <curl/curl.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/steady_clock.h"
#include "base/text.h"
#include "kube/json.h"

namespace fairshare::kube {

namespace {

constexpr int64_t kCallsAtOnce = 48;
constexpr int64_t kAnswersForEachCall = 20;
// A webhook that is down answers with 500 for ever.
constexpr int kTriesAfterServerErrors = 3;

// NOLINTBEGIN(google-runtime-int): libcurl takes its numbers as long.
void SetNumber(CURL* handle, CURLoption option, long number) {
  curl_easy_setopt(handle, option, number);
}

int StatusOf(CURL* handle) {
  long status = 0;
  curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
  return static_cast<int>(status);
}
// NOLINTEND(google-runtime-int)

void SetPem(CURL* handle, CURLoption option, std::string pem) {
  curl_blob blob{pem.data(), pem.size(), CURL_BLOB_COPY};
  if (!pem.empty()) curl_easy_setopt(handle, option, &blob);
}

// A disruption budget refuses with the same status as throttling.
bool IsThrottled(const Reply& reply) {
  return reply.status == 429 && !absl::StrContains(reply.body, "disruption budget");
}

}  // namespace

struct ApiServer::Transfer {
  static size_t Take(const char* data, size_t /*size*/, size_t count, Transfer* transfer) {
    std::string& text = transfer->reply.body;
    text.append(data, count);
    if (!transfer->call.take_line || StatusOf(transfer->handle.get()) != 200) return count;
    size_t start = 0;
    for (size_t end = 0; (end = text.find('\n', start)) != std::string::npos; start = end + 1)
      transfer->call.take_line(text.substr(start, end - start));
    text.erase(0, start);
    return count;
  }

  void AddHeader(const std::string& line) {
    headers.reset(curl_slist_append(headers.release(), line.c_str()));
  }

  ApiCall call;
  Done done;
  Reply reply;
  int server_errors = 0;
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, void (*)(CURL*)> handle{nullptr, curl_easy_cleanup};
};

std::string Reply::Problem() const {
  const std::string message = TextAt(ParseJson(body), "message");
  return Printable(message.empty() ? absl::StripAsciiWhitespace(body) : message);
}

ApiServer::ApiServer(ApiAccess access) : access_(std::move(access)) {
  curl_global_init(CURL_GLOBAL_DEFAULT);
  multi_ = curl_multi_init();
  curl_multi_setopt(multi_, CURLMOPT_MAXCONNECTS, kCallsAtOnce);
}

ApiServer::~ApiServer() {
  for (const auto& [handle, transfer] : active_) curl_multi_remove_handle(multi_, handle);
  active_.clear();
  curl_multi_cleanup(multi_);
}

void ApiServer::Send(ApiCall call, Done done) {
  // Reading must not wait behind thousands of bindings.
  const auto place = call.body.empty() ? waiting_.begin() : waiting_.end();
  waiting_.insert(place, std::make_shared<Transfer>(Transfer{std::move(call), std::move(done)}));
}

void ApiServer::After(absl::Duration delay, std::function<void()> action) {
  timers_.emplace(SteadyNow() + delay, std::move(action));
}

void ApiServer::Start(const std::shared_ptr<Transfer>& transfer) {
  const ApiCall& call = transfer->call;
  transfer->reply = {};
  transfer->headers.reset();
  transfer->handle.reset(curl_easy_init());
  CURL* const handle = transfer->handle.get();
  const std::string token =
      access_.token_file.empty() ? access_.token : ReadFile(access_.token_file).value_or("");
  if (!token.empty())
    transfer->AddHeader(absl::StrCat("Authorization: Bearer ", absl::StripAsciiWhitespace(token)));
  transfer->AddHeader(
      absl::StrCat("Content-Type: application/",
                   call.method == std::string("PATCH") ? "strategic-merge-patch+" : "", "json"));
  transfer->AddHeader("User-Agent: fairshare");
  curl_easy_setopt(handle, CURLOPT_URL, (access_.url + call.path).c_str());
  curl_easy_setopt(handle, CURLOPT_PROXY, access_.proxy.c_str());
  curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, call.method);
  if (!call.body.empty()) curl_easy_setopt(handle, CURLOPT_POSTFIELDS, call.body.c_str());
  curl_easy_setopt(handle, CURLOPT_HTTPHEADER, transfer->headers.get());
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, &Transfer::Take);
  curl_easy_setopt(handle, CURLOPT_WRITEDATA, transfer.get());
  SetPem(handle, CURLOPT_CAINFO_BLOB, access_.authority);
  if (!access_.authority.empty()) curl_easy_setopt(handle, CURLOPT_CAPATH, nullptr);
  SetPem(handle, CURLOPT_SSLCERT_BLOB, access_.certificate);
  SetPem(handle, CURLOPT_SSLKEY_BLOB, access_.key);
  SetNumber(handle, CURLOPT_SSL_VERIFYPEER, access_.skips_verifying ? 0 : 1);
  SetNumber(handle, CURLOPT_SSL_VERIFYHOST, access_.skips_verifying ? 0 : 2);
  // With a connection for each call, one that hangs holds up no other.
  SetNumber(handle, CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
  SetNumber(handle, CURLOPT_NOSIGNAL, 1);
  SetNumber(handle, CURLOPT_CONNECTTIMEOUT, 10);
  SetNumber(handle, CURLOPT_TIMEOUT, 90);
  curl_multi_add_handle(multi_, handle);
  active_[handle] = transfer;
  calls_ += call.take_line ? 0 : 1;
}

void ApiServer::StartWaiting() {
  while (!waiting_.empty() && calls_ < std::min(kCallsAtOnce, 1 + answers_ / kAnswersForEachCall) &&
         paused_until_ <= SteadyNow()) {
    const std::shared_ptr<Transfer> transfer = std::move(waiting_.front());
    waiting_.pop_front();
    if (const absl::Status status = transfer->call.check(); status.ok()) {
      Start(transfer);
    } else if (absl::IsUnavailable(status)) {
      After(absl::Milliseconds(200), [this, transfer] { waiting_.push_back(transfer); });
    } else {
      transfer->done({.body = std::string(status.message())});
    }
  }
}

void ApiServer::Finish(void* handle, int outcome) {
  const std::shared_ptr<Transfer> transfer = std::move(active_.extract(handle).mapped());
  curl_multi_remove_handle(multi_, handle);
  Reply& reply = transfer->reply;
  reply.status = StatusOf(handle);
  if (outcome != CURLE_OK) reply = {.body = curl_easy_strerror(static_cast<CURLcode>(outcome))};
  calls_ -= transfer->call.take_line ? 0 : 1;
  answers_ = IsThrottled(reply) ? 0 : answers_ + 1;
  const bool is_change = !transfer->call.body.empty();
  const bool may_pass = reply.status == 0 || (reply.status >= 500 &&
                                              ++transfer->server_errors < kTriesAfterServerErrors);
  if (!IsThrottled(reply) && !(is_change && may_pass)) {
    transfer->done(reply);
    return;
  }
  curl_off_t seconds = 0;
  curl_easy_getinfo(handle, CURLINFO_RETRY_AFTER, &seconds);
  const absl::Duration pause = absl::Seconds(std::clamp<int64_t>(seconds, 1, 30));
  if (reply.status < 500) paused_until_ = SteadyNow() + pause;
  After(pause, [this, transfer] { waiting_.push_front(transfer); });
}

void ApiServer::Wait(absl::Duration most, int descriptor) {
  StartWaiting();
  if (!timers_.empty())
    most = std::clamp(timers_.begin()->first - SteadyNow(), absl::ZeroDuration(), most);
  curl_waitfd other{descriptor, CURL_WAIT_POLLIN, 0};
  curl_multi_poll(multi_, &other, 1, static_cast<int>(absl::ToInt64Milliseconds(most)) + 1,
                  nullptr);
  int left = 0;
  curl_multi_perform(multi_, &left);
  while (const CURLMsg* const message = curl_multi_info_read(multi_, &left))
    Finish(message->easy_handle, message->data.result);
  while (!timers_.empty() && timers_.begin()->first <= SteadyNow())
    timers_.extract(timers_.begin()).mapped()();
}

}  // namespace fairshare::kube
