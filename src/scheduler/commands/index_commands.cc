// The commands for single indexes of a request.
#include <algorithm>

#include "base/limits.h"
#include "base/text.h"
#include "scheduler/accounting/pending.h"
#include "scheduler/commands/app_commands.h"

namespace fairshare {
namespace {

absl::StatusOr<Request*> RequireArray(const App& app, const std::string& name) {
  if (name.empty() && app.requests.size() != 1 && !IsArray(app))
    return Invalid("the app does not have exactly one request, so name one");
  const auto found = app.requests_by_name.find(name.empty() ? app.requests[0]->spec.name : name);
  if (found == app.requests_by_name.end())
    return NotFound("app ", Number(app.id()), " has no request named ", Quoted(name));
  if (found->second->gang || found->second->spec.mode == RequestMode::kKeep)
    return Invalid("only a request with a count that is no gang can lose single indexes");
  return found->second;
}

}  // namespace

// Returns whether it was waiting.
bool AppCommands::Skip(Request& request, int64_t index) {
  if (!IsWaiting(request, index)) return false;
  if (request.blocked.erase(index) > 0 || request.reruns.contains(index)) {
    executor_.SetRerun(request, index, {0});
    return true;
  }
  request.skipped.insert(index);
  tables_.changes.reruns.push_back(
      {.app = request.app->id(), .request = request.ordinal, .index = index, .skipped = true});
  return true;
}

void AppCommands::CancelIn(Request& array, const std::vector<int64_t>& indexes) {
  for (const int64_t index : indexes) {
    if (HasIndex(array, index) && Skip(array, index)) executor_.CountCancelled(array, index);
  }
  executor_.Recount(array, 0);
  tables_.changes.NoteProgress(array);
  for (Allocation* const allocation : tables_.allocations.Of(array)) {
    if (!std::ranges::binary_search(indexes, allocation->facts.index)) continue;
    // Whatever it was being stopped for, it must not run again.
    if (allocation->facts.state == AllocationState::kStopping &&
        allocation->facts.reason != EndReason::kReleased) {
      allocation->facts.reason = EndReason::kCancelled;
      tables_.changes.allocations.push_back(allocation->facts);
    }
    executor_.Stop(*allocation, EndReason::kCancelled);
  }
}

absl::StatusOr<const App*> AppCommands::CancelIndexes(AppId id, const std::string& request,
                                                      std::vector<int64_t> indexes,
                                                      const std::string& by) {
  ASSIGN_OR_RETURN(App* const app, tables_.apps.Require(id));
  ASSIGN_OR_RETURN(Request* const array, RequireArray(*app, request));
  if (indexes.empty() || indexes.size() > limits::kListedIndexes)
    return Invalid("give from 1 to the limit of ", limits::kListedIndexes, " indexes");
  for (const int64_t index : indexes) {
    if (FindHolder(*array, index) == nullptr)
      return NotFound("request ", Quoted(array->spec.name), " has no index ", index);
  }
  if (!app->live()) return app;
  std::ranges::sort(indexes);
  app->facts.cancellation = by.empty() ? "" : "by " + by;
  tables_.changes.NoteFacts(*app);
  for (Request* part = array; part != nullptr && app->live(); part = part->later)
    CancelIn(*part, indexes);
  executor_.FinishIfDone(*app);
  return app;
}

absl::StatusOr<const App*> AppCommands::Requeue(AppId id, std::vector<int64_t> indexes) {
  ASSIGN_OR_RETURN(App* const app, tables_.apps.Require(id));
  if (!app->live())
    return WrongState("app ", Number(id), " has ended; `fairshare rerun` runs it again");
  std::ranges::sort(indexes);
  std::vector<Allocation*> chosen = AllocationsOf(*app);
  std::erase_if(chosen, [&](const Allocation* allocation) {
    return !indexes.empty() && !std::ranges::binary_search(indexes, allocation->facts.index);
  });
  if (chosen.empty())
    return WrongState(indexes.empty() ? "nothing of app " : "no such index of app ", Number(id),
                      " runs");
  if (std::ranges::any_of(chosen, [](const Allocation* allocation) {
        return allocation->request->spec.requeue == fairshare::Requeue::kNever;
      }))
    return WrongState("app ", Number(id), " was submitted never to run again");
  for (Allocation* const allocation : chosen) executor_.Stop(*allocation, EndReason::kRequeued);
  return app;
}

}  // namespace fairshare
