#include "kube/pod_actions.h"

#include <spdlog/spdlog.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "base/steady_clock.h"
#include "kube/fit.h"

namespace fairshare::kube {

namespace {

std::string PathOfPod(const PodFacts& pod) {
  return absl::StrCat("/api/v1/namespaces/", pod.space, "/pods/", pod.name);
}

std::string Timestamp() {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::Now(), absl::UTCTimeZone());
}

ApiCall EvictionOf(const PodFacts& pod, const char* query) {
  const Json eviction = {{"apiVersion", "policy/v1"},
                         {"kind", "Eviction"},
                         {"metadata", {{"name", pod.name}}},
                         {"deleteOptions", {{"preconditions", {{"uid", pod.uid}}}}}};
  return {"POST", PathOfPod(pod) + "/eviction" + query, TextOf(eviction)};
}

bool IsRefusedEviction(const PodFacts& pod, const Reply& reply) {
  if (reply.ok() || reply.status == 404) return false;
  spdlog::info("{}/{} may not be evicted: {}", pod.space, pod.name, reply.Problem());
  return true;
}

std::string WithoutDigits(std::string text) {
  std::erase_if(text, absl::ascii_isdigit);
  return text;
}

}  // namespace

struct PodActions::Batch {
  Pods pods;
  // A gang is tried first, as the pods that are evicted after a refusal may never come back.
  bool is_trial = false;
  size_t unanswered = 0;
  std::string problem;
};

void PodActions::Bind(const Pods& pods) {
  for (const PodPointer& pod : pods) mirror_.Place(pod, Pod::kBinding, pod->node);
  SendBindings(std::make_shared<Batch>(Batch{.pods = pods, .is_trial = pods.size() > 1}));
}

// It may have waited long, behind other calls or for the server to come back.
absl::Status PodActions::CheckBinding(const Pod& pod) const {
  if (!mirror_.is_current()) return absl::UnavailableError("");
  const std::string obstacle =
      pod.stage == Pod::kBinding ? Fit(mirror_).FindObstacle(pod.facts, pod.node) : "";
  return obstacle.empty() ? absl::OkStatus() : WrongState(obstacle, " has ruled out ", pod.node);
}

void PodActions::SendBindings(const std::shared_ptr<Batch>& batch) {
  batch->unanswered = batch->pods.size();
  for (const PodPointer& pod : batch->pods) {
    const Json binding = {{"apiVersion", "v1"},
                          {"kind", "Binding"},
                          {"metadata", {{"name", pod->facts.name}, {"uid", pod->facts.uid}}},
                          {"target", {{"kind", "Node"}, {"name", pod->node}}}};
    api_.Send(
        {.method = "POST",
         .path = PathOfPod(pod->facts) + (batch->is_trial ? "/binding?dryRun=All" : "/binding"),
         .body = TextOf(binding),
         .check = [this, pod] { return CheckBinding(*pod); }},
        [this, batch, pod](const Reply& reply) {
          // The answer to an earlier try may have been lost.
          const bool is_done =
              reply.ok() ||
              (reply.status == 409 &&
               absl::StrContains(reply.Problem(), "assigned to node \"" + pod->node + "\""));
          if (!is_done)
            batch->problem =
                "the binding of " + pod->facts.name + " was refused: " + reply.Problem();
          if (is_done && !batch->is_trial) mirror_.Place(pod, Pod::kBound, pod->node);
          if (--batch->unanswered == 0) Conclude(batch);
        });
  }
}

void PodActions::Conclude(const std::shared_ptr<Batch>& batch) {
  const bool was_trial = std::exchange(batch->is_trial, false);
  if (batch->problem.empty()) {
    if (was_trial) SendBindings(batch);
    return;
  }
  spdlog::info("{}", batch->problem);
  for (const PodPointer& pod : batch->pods) {
    if (pod->stage != Pod::kBound) {
      pod->SetBack({batch->problem}, absl::Seconds(1));
      mirror_.Place(pod, Pod::kUnplaced, "");
    } else if (!was_trial && batch->pods.size() > 1) {
      EvictInTheEnd(pod, "another pod of its gang could not be bound", [] {});
    }
  }
}

void PodActions::EvictInTheEnd(const PodPointer& pod, const std::string& why,
                               const std::function<void()>& refused) {
  Evict(pod, why, [=, this] {
    refused();
    api_.After(absl::Seconds(2), [=, this] { EvictInTheEnd(pod, why, refused); });
  });
}

void PodActions::Evict(const PodPointer& pod, const std::string& why,
                       const std::function<void()>& refused) {
  if (pod->is_leaving()) return;
  pod->is_being_evicted = true;
  api_.Send(EvictionOf(pod->facts, ""), [=, this](const Reply& reply) {
    if (reply.ok()) AddEvent(pod->facts, "Evicted", why);
    if (!IsRefusedEviction(pod->facts, reply)) return;
    pod->is_being_evicted = false;
    refused();
  });
}

void PodActions::EvictTogether(const Pods& pods, const std::string& why,
                               const std::function<void()>& refused) {
  const auto trial = std::make_shared<Batch>(Batch{.pods = pods, .unanswered = pods.size()});
  for (const PodPointer& pod : pods) {
    pod->is_being_evicted = true;
    api_.Send(EvictionOf(pod->facts, "?dryRun=All"), [=, this](const Reply& reply) {
      if (IsRefusedEviction(pod->facts, reply)) trial->problem = reply.body;
      if (--trial->unanswered > 0) return;
      for (const PodPointer& each : trial->pods) {
        each->is_being_evicted = false;
        // A budget may allow each alone and not all, and by then the gang is broken.
        if (trial->problem.empty()) EvictInTheEnd(each, why, refused);
      }
      if (!trial->problem.empty()) refused();
    });
  }
}

bool PodActions::SayWhyItWaits(const PodPointer& pod, const Hindrance& why) {
  // The figures in it keep changing, and each report is two writes. An event lasts for an hour.
  const bool is_news = WithoutDigits(why.text) != WithoutDigits(pod->told) ||
                       SteadyNow() > pod->told_at + absl::Minutes(why.text == pod->told ? 30 : 5);
  if (why.text.empty() || !is_news) return false;
  // The cluster autoscaler adds nodes for the pods with this reason.
  Json condition = {{"type", "PodScheduled"},
                    {"status", "False"},
                    {"reason", why.lacks_nodes ? "Unschedulable" : "Queued"},
                    {"message", why.text}};
  if (pod->told.empty()) condition["lastTransitionTime"] = Timestamp();
  pod->told = why.text;
  pod->told_at = SteadyNow();
  // With the version, it is refused if the pod has been bound meanwhile.
  const Json patch = {{"metadata", {{"resourceVersion", pod->facts.version}}},
                      {"status", {{"conditions", Json::array({condition})}}}};
  api_.Send({"PATCH", PathOfPod(pod->facts) + "/status", TextOf(patch)},
            [this, pod](const Reply& reply) {
              if (!reply.ok()) pod->told.clear();
              if (reply.ok()) AddEvent(pod->facts, "FailedScheduling", pod->told);
            });
  return true;
}

void PodActions::AddEvent(const PodFacts& pod, const char* reason, const std::string& message) {
  const Json event = {{"metadata", {{"generateName", "fairshare-"}}},
                      {"involvedObject",
                       {{"apiVersion", "v1"},
                        {"kind", "Pod"},
                        {"namespace", pod.space},
                        {"name", pod.name},
                        {"uid", pod.uid}}},
                      {"type", "Warning"},
                      {"reason", reason},
                      {"message", message},
                      {"source", {{"component", kSchedulerName}}},
                      {"firstTimestamp", Timestamp()},
                      {"lastTimestamp", Timestamp()},
                      {"count", 1}};
  api_.Send({"POST", absl::StrCat("/api/v1/namespaces/", pod.space, "/events"), TextOf(event)},
            [](const Reply& /*any*/) {});
}

}  // namespace fairshare::kube
