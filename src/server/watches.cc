#include "server/watches.h"

#include "api/queries.h"
#include "server/stream.h"

namespace fairshare {

using WatchReactor = grpc::ServerWriteReactor<v1::WatchAppEventsResponse>;

// It is only ever in one place at a time: the inbox, `idle_`, an outbox or gRPC.
class Watches::Watch final : public Stream<WatchReactor, v1::WatchAppEventsResponse>,
                             public Delivery,
                             public std::enable_shared_from_this<Watch> {
 public:
  Watch(Watches& watches, const v1::WatchAppEventsRequest& request) : watches_(watches) {
    next_.set_app_id(request.app_id());
    next_.set_cursor(request.cursor());
  }

  void Start(absl::StatusOr<StreamPass> pass) {
    if (Begin(shared_from_this(), std::move(pass))) OnFlushed();
  }

  void ReadPage(const CoreView& view) {
    v1::ReadAppEventsResponse page;
    status_ = fairshare::Answer(view, next_, page);
    next_.set_cursor(page.cursor());
    page_.mutable_events()->Swap(page.mutable_events());
    page_.mutable_app()->Swap(page.mutable_app());
    page_.set_cursor(page.cursor());
    page_.set_done(page.done());
  }

  void Send() override {
    const bool last = !status_.ok() || page_.done();
    if (status_.ok()) Write({std::exchange(page_, {})}, !last);
    if (last) Close(status_);
  }

  void Fail(const absl::Status& status) override { Close(status); }

 private:
  // Asks the loop for the next page. If there is none yet, the watch becomes idle.
  class Poll final : public Task {
   public:
    explicit Poll(std::shared_ptr<Watch> watch) : watch_(std::move(watch)) {}
    void Answer(Scheduler& scheduler) override { ready_ = watch_->ReadOrIdle(scheduler.view()); }
    void Send() override {
      if (ready_) watch_->Send();
    }
    void Fail(const absl::Status& status) override { watch_->Fail(status); }

   private:
    std::shared_ptr<Watch> watch_;
    bool ready_ = false;
  };

  AppId app() const { return AppId{next_.app_id()}; }

  bool ReadOrIdle(const CoreView& view) {
    if (closed()) return false;
    const App* const known = view.apps.Find(app());
    if (std::exchange(greeted_, true) && known != nullptr && !known->retired() &&
        known->events.last() == next_.cursor()) {
      watches_.idle_[app()].push_back(shared_from_this());
      return false;
    }
    ReadPage(view);
    return true;
  }

  void OnFlushed() override {
    watches_.inbox_.Post(Lane::kStreams, std::make_shared<Poll>(shared_from_this()));
  }

  void OnOver() override {
    PostChore(watches_.inbox_, [self = shared_from_this()](Scheduler& /*scheduler*/) {
      const auto idle = self->watches_.idle_.find(self->app());
      if (idle == self->watches_.idle_.end()) return;
      std::erase(idle->second, self);
      if (idle->second.empty()) self->watches_.idle_.erase(idle);
    });
  }

  Watches& watches_;
  v1::ReadAppEventsRequest next_;
  bool greeted_ = false;
  absl::Status status_;
  v1::WatchAppEventsResponse page_;
};

WatchReactor* Watches::Open(const v1::WatchAppEventsRequest& request,
                            absl::StatusOr<StreamPass> pass) {
  const auto watch = std::make_shared<Watch>(*this, request);
  watch->Start(std::move(pass));
  return watch.get();
}

void Watches::Drop(const absl::Status& status) {
  for (const auto& [app, watches] : std::exchange(idle_, {})) {
    for (const std::shared_ptr<Watch>& watch : watches) watch->Close(status);
  }
}

void Watches::Push(const CoreView& view, Outbox& outbox) {
  if (idle_.empty()) return;
  for (const App* const app : view.changes.apps_with_news) {
    const auto idle = idle_.extract(app->id());
    if (!idle) continue;
    for (const std::shared_ptr<Watch>& watch : idle.mapped()) {
      watch->ReadPage(view);
      outbox.push_back(watch);
    }
  }
}

}  // namespace fairshare
