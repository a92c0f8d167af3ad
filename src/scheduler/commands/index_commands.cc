// The command that cancels single indexes of a request.
#include <algorithm>

#include "base/limits.h"
#include "base/text.h"
#include "scheduler/accounting/pending.h"
#include "scheduler/commands/app_commands.h"

namespace fairshare {
namespace {

absl::StatusOr<Request*> RequireArray(const App& app, const std::string& name) {
  if (name.empty() && app.requests.size() != 1)
    return Invalid("the app does not have exactly one request, so name one");
  const auto found = app.requests_by_name.find(name.empty() ? app.requests[0]->spec.name : name);
  if (found == app.requests_by_name.end())
    return NotFound("app ", Number(app.id()), " has no request named ", Quoted(name));
  if (found->second->gang || found->second->spec.mode == RequestMode::kKeep)
    return Invalid("only a request with a count that is no gang can lose single indexes");
  return found->second;
}

bool HasIndex(const Request& request, int64_t index) {
  const std::vector<int64_t>& listed = request.spec.array.indexes;
  return listed.empty()
             ? index >= 0 && index < std::max(request.spec.number, request.progress.next_index)
             : std::ranges::binary_search(listed, index);
}

}  // namespace

// Returns whether it was waiting.
bool AppCommands::Skip(Request& request, int64_t index) {
  if (request.reruns.contains(index)) {
    executor_.SetRerun(request, index, {0});
    return true;
  }
  const int64_t passed = request.progress.next_index;
  if ((passed > 0 && index <= IndexAt(request, passed - 1)) ||
      !request.skipped.insert(index).second)
    return false;
  tables_.changes.reruns.push_back(
      {.app = request.app->id(), .request = request.ordinal, .index = index, .skipped = true});
  return true;
}

absl::StatusOr<const App*> AppCommands::CancelIndexes(AppId id, const std::string& request,
                                                      std::vector<int64_t> indexes) {
  ASSIGN_OR_RETURN(App* const app, tables_.apps.Require(id));
  ASSIGN_OR_RETURN(Request* const array, RequireArray(*app, request));
  if (indexes.empty() || indexes.size() > limits::kListedIndexes)
    return Invalid("give from 1 to the limit of ", limits::kListedIndexes, " indexes");
  for (const int64_t index : indexes) {
    if (!HasIndex(*array, index))
      return NotFound("request ", Quoted(array->spec.name), " has no index ", index);
  }
  if (!app->live()) return app;
  std::ranges::sort(indexes);
  for (const int64_t index : indexes) {
    if (!Skip(*array, index)) continue;
    ++array->progress.cancelled;
    ++app->cancelled;
  }
  executor_.Recount(*array, 0);
  for (Allocation* const allocation : tables_.allocations.Of(*array)) {
    if (!std::ranges::binary_search(indexes, allocation->facts.index)) continue;
    // Whatever it was being stopped for, it must not run again.
    if (allocation->facts.state == AllocationState::kStopping &&
        allocation->facts.reason != EndReason::kReleased) {
      allocation->facts.reason = EndReason::kCancelled;
      tables_.changes.allocations.push_back(allocation->facts);
    }
    executor_.Stop(*allocation, EndReason::kCancelled);
  }
  tables_.changes.NoteProgress(*array);
  executor_.FinishIfDone(*app);
  return app;
}

}  // namespace fairshare
