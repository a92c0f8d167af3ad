// Streams of an app's events. A watch reads a page, waits until it has left, and reads again, so a
// slow reader costs the daemon one page and never delays scheduling.
#pragma once

#include <grpcpp/support/server_callback.h>

#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "fairshare/v1/app_service.pb.h"
#include "server/gate.h"
#include "server/inbox.h"

namespace fairshare {

class Watches final : public Pusher {
 public:
  explicit Watches(Inbox& inbox) : inbox_(inbox) {}

  // Thread-safe.
  grpc::ServerWriteReactor<v1::WatchAppEventsResponse>* Open(
      const v1::WatchAppEventsRequest& request, absl::StatusOr<StreamPass> pass);

  void Push(const CoreView& view, Outbox& outbox) override;
  void Drop(const absl::Status& status) override;

 private:
  class Watch;

  Inbox& inbox_;
  // Those that have sent all there is. Only the loop touches it.
  absl::flat_hash_map<AppId, std::vector<std::shared_ptr<Watch>>> idle_;
};

}  // namespace fairshare
