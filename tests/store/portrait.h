// All that a user can see of a core and that must survive a restart, as text.
#pragma once

#include <string>

#include "absl/strings/str_cat.h"
#include "api/documents.h"
#include "api/to_proto.h"

namespace fairshare {

inline std::string PortraitOf(const CoreView& view, const App& app) {
  v1::App described;
  Describe(view, app, described);
  described.clear_reason();
  described.clear_wait_cause();
  std::string text = ToJson(described);
  for (const auto& request : app.requests) {
    v1::RequestStatus status;
    Describe(view, *request, status);
    absl::StrAppend(&text, ToJson(status.request()), status.running(), " ", status.pending(), " ",
                    request->progress.next_index);
    for (const auto& [index, attempt] : request->reruns)
      absl::StrAppend(&text, " ", index, "/", attempt.number, "/", attempt.failures);
    for (const int64_t index : request->skipped) absl::StrAppend(&text, " -", index);
    for (const int64_t index : request->blocked) absl::StrAppend(&text, " ?", index);
  }
  for (uint64_t cursor = app.events.forgotten(); cursor < app.events.last();) {
    v1::AppEvent event;
    DescribeEvent(view, app, ++cursor, event);
    text += ToJson(event);
  }
  for (const Allocation* at = app.oldest; at != nullptr; at = at->newer)
    absl::StrAppend(&text, " ", Number(at->facts.id));
  return absl::StrCat(text, " ", app.events.last(), " ", app.facts.settings.retry_key, "\n");
}

inline std::string PortraitOf(const CoreView& view) {
  std::string text = absl::StrCat(Number(view.apps.last_id()), " ", Number(view.nodes.last_id()),
                                  " ", view.kinds.Format(view.nodes.capacity()), "\n");
  for (const auto& [id, app] : view.apps.by_id()) text += PortraitOf(view, *app);
  for (const auto& [id, node] : view.nodes.by_id()) {
    const NodeSpec& spec = node->facts.spec;
    absl::StrAppend(&text, spec.name, spec.boot_id, view.kinds.Format(spec.capacity),
                    spec.labels.size(), " ", PortsText(spec.ports), spec.volumes.size(),
                    spec.reserved.size(), node->draining, " ", node->allocations.size(), "\n");
  }
  for (const auto& queue : view.tree.queues())
    absl::StrAppend(&text, queue->path, " ", view.kinds.Format(queue->totals.demand()), "\n");
  return text;
}

}  // namespace fairshare
