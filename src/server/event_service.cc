#include <condition_variable>
#include <thread>

#include "fairshare/v1/event_service.grpc.pb.h"
#include "server/monitor.h"
#include "server/stream.h"

namespace fairshare {
namespace {

using EventsReactor = grpc::ServerWriteReactor<v1::WatchEventsResponse>;

// Serves all watches from a thread of its own, so that their number costs the loop nothing. Each
// gets its next page only when the last has left.
class EventWatches final : public Pusher {
 public:
  EventWatches(EventFeed& feed, const Inbox& inbox) : feed_(feed), inbox_(inbox) {
    feed_.Listen([this] { Wake(nullptr); });
  }
  ~EventWatches() override { feed_.Listen({}); }

  EventsReactor* Open(const v1::WatchEventsRequest& request, absl::StatusOr<StreamPass> pass) {
    const auto watch = std::make_shared<Watch>(*this, request);
    watch->Start(std::move(pass));
    return watch.get();
  }

  void Push(const CoreView& /*state*/, Outbox& /*outbox*/) override {}
  // They find the inbox closed.
  void Drop(const absl::Status& /*status*/) override { Wake(nullptr); }

 private:
  class Watch final : public Stream<EventsReactor, v1::WatchEventsResponse>,
                      public std::enable_shared_from_this<Watch> {
   public:
    Watch(EventWatches& owner, const v1::WatchEventsRequest& request) : owner_(owner) {
      next_.set_cursor(request.cursor());
      *next_.mutable_filter() = request.filter();
      next_.set_last(request.last());
    }

    void Start(absl::StatusOr<StreamPass> pass) {
      if (Begin(shared_from_this(), std::move(pass))) OnFlushed();
    }

    // Returns true if it has nothing to send, and waits for more events.
    bool SendOrIdle() {
      if (closed() || !StillAllowed()) return false;
      v1::ListEventsResponse page;
      absl::Status status = owner_.inbox_.status();
      if (status.ok()) status = owner_.feed_.Read(next_, caller()->role() == v1::ROLE_ADMIN, page);
      if (!status.ok()) {
        Close(status);
        return false;
      }
      next_.set_cursor(page.cursor());
      next_.clear_last();
      if (std::exchange(greeted_, true) && page.events().empty()) return true;
      std::vector<v1::WatchEventsResponse> pages(1);
      pages[0].mutable_events()->Swap(page.mutable_events());
      pages[0].set_cursor(page.cursor());
      Write(std::move(pages), /*then_flushed=*/true);
      return false;
    }

   private:
    void OnFlushed() override { owner_.Wake(shared_from_this()); }
    void OnOver() override { owner_.Wake(nullptr); }

    EventWatches& owner_;
    v1::ListEventsRequest next_;
    bool greeted_ = false;
  };

  void Wake(std::shared_ptr<Watch> ready) {
    const std::lock_guard lock(mutex_);
    if (ready != nullptr) ready_.push_back(std::move(ready));
    woken_ = true;
    if (watched_ || !ready_.empty()) changed_.notify_one();
  }

  void Run(const std::stop_token& stop) {
    std::vector<std::shared_ptr<Watch>> watches;
    while (true) {
      std::unique_lock lock(mutex_);
      watched_ = !watches.empty();
      if (!changed_.wait(lock, stop, [&] { return woken_; })) return;
      woken_ = false;
      std::ranges::move(std::exchange(ready_, {}), std::back_inserter(watches));
      lock.unlock();
      std::erase_if(watches, [](const auto& watch) { return !watch->SendOrIdle(); });
    }
  }

  EventFeed& feed_;
  const Inbox& inbox_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<std::shared_ptr<Watch>> ready_;
  bool woken_ = false;
  bool watched_ = false;  // Some watch waits for events.
  std::jthread thread_{[this](const std::stop_token& stop) { Run(stop); }};
};

// ListEvents may search all that is kept, so it runs on a thread of gRPC's own.
class EventService final
    : public v1::EventService::WithCallbackMethod_WatchEvents<v1::EventService::Service> {
 public:
  explicit EventService(Entrance entrance)
      : entrance_(entrance), watches_(entrance.monitor.events(), entrance.inbox) {}

  Pusher& pusher() { return watches_; }

  grpc::Status ListEvents(grpc::ServerContext* context, const v1::ListEventsRequest* request,
                          v1::ListEventsResponse* response) override {
    const auto caller = entrance_.gate.Admit(*context, Access::kQuery, Gate::kPageCost);
    if (!caller.ok()) return ToGrpc(caller.status());
    absl::Status status = entrance_.inbox.status();
    if (status.ok())
      status =
          entrance_.monitor.events().Read(*request, (*caller)->role() == v1::ROLE_ADMIN, *response);
    entrance_.monitor.meters().CountRefusal(status);
    return ToGrpc(status);
  }

  EventsReactor* WatchEvents(Context* context, const v1::WatchEventsRequest* request) override {
    return watches_.Open(*request, entrance_.gate.AdmitStream(*context, Access::kQuery));
  }

 private:
  Entrance entrance_;
  EventWatches watches_;
};

}  // namespace

Endpoint MakeEventService(Entrance entrance) {
  const auto service = std::make_shared<EventService>(entrance);
  return {.service = service, .pusher = &service->pusher()};
}

}  // namespace fairshare
