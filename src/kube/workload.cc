#include "kube/workload.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>

#include "base/limits.h"
#include "base/text.h"
#include "fairshare/v1/query_service.pb.h"
#include "kube/fit.h"

namespace fairshare::kube {

namespace {

// The others may mean that the call was carried out.
bool IsRefusal(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsNotFound(status) ||
         absl::IsFailedPrecondition(status) || absl::IsPermissionDenied(status) ||
         (absl::IsResourceExhausted(status) && !IsTooBusy(status));
}

void Restate(const std::string& name, int64_t count, v1::UpdateAppRequest& update) {
  v1::Request& request = *update.add_requests();
  request.set_name(name);
  request.set_count(count);
}

// The namespace is the user, so that routing and the `submit` lists go by it.
v1::SubmitAppRequest SubmissionFor(const PodFacts& pod) {
  v1::SubmitAppRequest submission;
  submission.set_name(pod.owner.name.substr(0, limits::kNameBytes));
  submission.set_user(pod.space);
  submission.set_queue(pod.owner.queue);
  submission.set_priority(pod.owner.priority);
  submission.set_retry_key(UniqueKey());
  // The end of a lease would stop the pods.
  submission.set_lease_seconds(absl::ToDoubleSeconds(absl::Hours(24 * limits::kDurationDays)));
  auto& labels = *submission.mutable_labels();
  labels.insert({{kClusterLabel, "pods"}, {kOwnerLabel, pod.owner.key}, {"namespace", pod.space}});
  for (const auto& [key, value] : pod.labels) {
    if (labels.size() < limits::kLabels && key.size() <= limits::kNameBytes)
      labels.insert({key, value});
  }
  return submission;
}

// `name` is a request's. The daemon explains only the first few, and the others share the first's
// words.
Hindrance HindranceOf(const v1::ExplainAppResponse& explanation, std::string name) {
  constexpr std::array kLacksOfNodes = {v1::WAIT_CAUSE_NO_MATCHING_NODE, v1::WAIT_CAUSE_TOO_LARGE,
                                        v1::WAIT_CAUSE_NO_ROOM, v1::WAIT_CAUSE_NODE_AWAY,
                                        v1::WAIT_CAUSE_BOOKED};
  const auto& reasons = explanation.reasons();
  if (!reasons.empty() && std::ranges::count(reasons, name, &v1::Reason::request) == 0)
    name = reasons[0].request();
  Hindrance hindrance;
  for (const v1::Reason& reason : reasons) {
    if (reason.request() != name) continue;
    if (hindrance.text.empty())
      hindrance.lacks_nodes = std::ranges::count(kLacksOfNodes, reason.cause()) > 0;
    absl::StrAppend(&hindrance.text, hindrance.text.empty() ? "" : "; ", reason.text());
  }
  return hindrance;
}

}  // namespace

v1::Request RequestFor(const Amounts& size) {
  v1::Request request;
  // The queue's defaults would fill a kind that is left out.
  auto& resources = *request.mutable_resources();
  resources.insert({{"cpu", 0}, {"memory", 0}, {"disk", 0}, {"gpu", 0}});
  for (const auto& [kind, amount] : size) resources[kind] = ApiAmount(kind, amount);
  request.mutable_command()->set_external(true);
  // A pod that has been stopped never runs again. Its owner makes another.
  request.set_requeue(v1::REQUEUE_NEVER);
  return request;
}

absl::Status Workload::TakeOver(Client& client, const v1::App& app) {
  app_id_ = app.id();
  epoch_ = app.epoch();
  if (app.pending() == 0 && !app.held()) return absl::OkStatus();
  v1::UpdateAppRequest update;
  v1::GetAppRequest request;
  request.set_app_id(app_id_);
  do {
    ASSIGN_OR_RETURN(const auto page, client.Call<v1::GetAppResponse>(request));
    for (const v1::RequestStatus& status : page.requests()) {
      if (status.pending() > 0 || app.held()) Restate(status.request().name(), 0, update);
    }
    request.set_first_request(page.next_request());
  } while (request.first_request() != 0);
  return Send(client, {}, std::move(update));
}

void Workload::ForgetApp() {
  app_id_ = 0;
  asks_.clear();
  by_key_.clear();
  releases_.clear();
  look_again = absl::InfinitePast();
}

absl::Status Workload::Send(Client& client, const PodFacts& sample, v1::UpdateAppRequest update) {
  if (app_id_ == 0) {
    v1::SubmitAppRequest submission = SubmissionFor(sample);
    submission.mutable_requests()->Swap(update.mutable_requests());
    ASSIGN_OR_RETURN(const auto response, client.Call<v1::SubmitAppResponse>(submission));
    app_id_ = response.app().id();
    epoch_ = response.app().epoch();
    return absl::OkStatus();
  }
  update.set_app_id(app_id_);
  update.set_epoch(epoch_);
  absl::Status status = client.Call<v1::UpdateAppResponse>(update).status();
  if (!IsRefusal(status)) return status;
  // Somebody may have cancelled it. Its waiting pods then get another.
  v1::GetAppRequest request;
  request.set_app_id(app_id_);
  const auto now = client.Call<v1::GetAppResponse>(request);
  if (absl::IsNotFound(now.status()) || (now.ok() && now->app().has_ended())) ForgetApp();
  return status;
}

Workload::Ask* Workload::FindAsk(const std::string& name) {
  const auto found = asks_.find(name);
  return found == asks_.end() ? nullptr : &found->second;
}

void Workload::Forget(const std::string& name) {
  if (const auto entry = asks_.extract(name)) by_key_.erase(entry.mapped().key);
}

Workload::Ask& Workload::AddAsk(const std::string& key, v1::Request& request) {
  constexpr size_t kLetters = 10;
  request.set_name("pods-" + UniqueKey().substr(0, kLetters));
  by_key_[key] = request.name();
  return asks_[request.name()] = {
             .key = key, .is_gang = request.gang(), .adopts = !request.running_on().empty()};
}

// A request that is not wanted now is kept, at no more than it has had, for later pods of its kind.
absl::Status Workload::Shrink(Client& client, Wishes& wishes) {
  v1::UpdateAppRequest update;
  std::vector<std::string> withdrawn;
  for (auto& [name, ask] : asks_) {
    if (ask.adopts) continue;
    const auto wish = wishes.find(ask.key);
    ask.pods = wish == wishes.end() ? std::deque<PodPointer>() : wish->second.pods;
    const int64_t count = (ask.is_gang ? 0 : ask.granted) + std::ssize(ask.pods);
    if (count < ask.count) Restate(name, ask.count = count, update);
    if (!ask.is_gang || count > 0) continue;
    for (const v1::Allocation& allocation : ask.gathered) Release(allocation.id());
    withdrawn.push_back(name);
  }
  for (const std::string& name : withdrawn) Forget(name);
  for (const uint64_t id : std::exchange(releases_, {})) update.add_release(id);
  if (app_id_ == 0 || (update.requests().empty() && update.release().empty()))
    return absl::OkStatus();
  const absl::Status status = Send(client, {}, std::move(update));
  return app_id_ == 0 ? absl::OkStatus() : status;
}

absl::Status Workload::Grow(Client& client, const std::string& key, Wish wish) {
  const bool is_new = !by_key_.contains(key);
  Ask& ask = is_new ? AddAsk(key, wish.request) : asks_.at(by_key_.at(key));
  const std::string name = by_key_.at(key);
  const int64_t count = (ask.is_gang ? 0 : ask.granted) + std::ssize(wish.pods);
  const int64_t before = std::exchange(ask.count, count);
  ask.pods = wish.pods;
  if (count == before) return absl::OkStatus();
  v1::UpdateAppRequest update;
  Restate(name, count, update);
  if (is_new) update.mutable_requests(0)->MergeFrom(wish.request);
  const bool had_app = app_id_ != 0;
  absl::Status status = Send(client, wish.pods[0]->facts, std::move(update));
  if (!IsRefusal(status)) return status;
  if (had_app && app_id_ == 0) return absl::OkStatus();
  for (const PodPointer& pod : wish.pods)
    pod->SetBack({std::string(status.message())}, absl::Seconds(2));
  ask.count = before;
  if (is_new) Forget(name);
  look_again = absl::InfinitePast();
  return absl::OkStatus();
}

absl::Status Workload::State(Client& client, Wishes wishes) {
  RETURN_IF_ERROR(Shrink(client, wishes));
  for (auto& [key, wish] : wishes) RETURN_IF_ERROR(Grow(client, key, std::move(wish)));
  return absl::OkStatus();
}

absl::Status Workload::Adopt(Client& client, const Pods& running) {
  v1::UpdateAppRequest update;
  for (const PodPointer& pod : running) {
    v1::Request& request = *update.add_requests() = RequestFor(pod->facts.size);
    request.set_count(1);
    request.set_running_on(pod->node);
    AddAsk(pod->facts.uid, request).pods = {pod};
  }
  const bool had_app = app_id_ != 0;
  absl::Status status = Send(client, running[0]->facts, update);
  if (!IsRefusal(status)) return status;
  if (had_app && app_id_ == 0) return absl::OkStatus();
  if (!running[0]->is_stray)
    spdlog::warn("{}/{} runs on, but counts in no queue: {}", running[0]->facts.space,
                 running[0]->facts.name, Printable(status.message()));
  for (const v1::Request& request : update.requests()) Forget(request.name());
  for (const PodPointer& pod : running) {
    pod->is_stray = true;
    pod->SetBack({}, absl::Seconds(2));
  }
  return absl::OkStatus();
}

absl::Status Workload::Close(Client& client) {
  if (app_id_ == 0) return absl::OkStatus();
  v1::CloseAppRequest request;
  request.set_app_id(app_id_);
  request.set_epoch(epoch_);
  ForgetApp();
  const absl::Status status = client.Call<v1::CloseAppResponse>(request).status();
  return IsRefusal(status) ? absl::OkStatus() : status;
}

absl::StatusOr<std::vector<std::pair<PodPointer, Hindrance>>> Workload::Explain(Client& client) {
  std::vector<std::pair<PodPointer, Hindrance>> waits;
  for (const auto& [order, pod] : pods) {
    if (pod->stage <= Pod::kReserved && !pod->is_over() && !pod->hindrance.text.empty())
      waits.emplace_back(pod, pod->hindrance);
  }
  if (std::ranges::all_of(asks_, [](const auto& ask) { return ask.second.pods.empty(); }))
    return waits;
  v1::ExplainAppRequest request;
  request.set_app_id(app_id_);
  const auto explanation = client.Call<v1::ExplainAppResponse>(request);
  if (absl::IsNotFound(explanation.status()) ||
      (explanation.ok() && explanation->app().has_ended())) {
    ForgetApp();
    return waits;
  }
  RETURN_IF_ERROR(explanation.status());
  // A grant that ended before its order left has used up a count that we know nothing of.
  misses_ = explanation->app().pending() == 0 && explanation->reasons().empty() ? misses_ + 1 : 0;
  if (misses_ > 2)
    return absl::AbortedError(absl::StrCat("app ", app_id_, " asks for less than its pods need"));
  for (const auto& [name, ask] : asks_) {
    const Hindrance hindrance = ask.pods.empty() ? Hindrance() : HindranceOf(*explanation, name);
    if (ask.is_gang && !hindrance.text.empty()) gang_lacks_nodes = hindrance.lacks_nodes;
    for (const PodPointer& pod : ask.pods) {
      if (pod->waits()) waits.emplace_back(pod, hindrance);
    }
  }
  return waits;
}

}  // namespace fairshare::kube
