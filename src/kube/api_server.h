// Calls to the Kubernetes API server, many at a time, on one thread. Every callback runs inside
// Wait.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "kube/kubeconfig.h"

namespace fairshare::kube {

struct Reply {
  bool ok() const { return status / 100 == 2; }
  // For people.
  std::string Problem() const;

  int status = 0;  // Of HTTP, or 0 if the call broke off.
  std::string body;
};

struct ApiCall {
  const char* method = "GET";
  std::string path;
  std::string body;
  // Makes it a watch, which gets each line as it comes.
  std::function<void(const std::string&)> take_line;
  // Asked before each try. UNAVAILABLE puts the call off, and any other error is its answer.
  std::function<absl::Status()> check = absl::OkStatus;
};

class ApiServer {
 public:
  using Done = std::function<void(const Reply&)>;

  explicit ApiServer(ApiAccess access);
  ApiServer(const ApiServer&) = delete;
  ApiServer& operator=(const ApiServer&) = delete;
  ~ApiServer();

  // A change is sent again until the server has answered it and is not too busy.
  void Send(ApiCall call, Done done);
  void After(absl::Duration delay, std::function<void()> action);
  // Returns early if something has happened, or if the descriptor can be read.
  void Wait(absl::Duration most, int descriptor);

 private:
  struct Transfer;
  using Transfers = std::deque<std::shared_ptr<Transfer>>;

  void StartWaiting();
  void Start(const std::shared_ptr<Transfer>& transfer);
  void Finish(void* handle, int outcome);

  const ApiAccess access_;
  void* multi_;
  Transfers waiting_;
  std::map<void*, std::shared_ptr<Transfer>> active_;
  std::multimap<absl::Time, std::function<void()>> timers_;
  absl::Time paused_until_ = absl::InfinitePast();
  int calls_ = 0;  // Those that are active, watches aside.
  // Since the last throttling, each so many answers allow one more call at a time.
  int64_t answers_ = INT32_MAX;
};

}  // namespace fairshare::kube
