#include "scheduler/execution/gates.h"

#include <array>
#include <numeric>

#include "absl/container/flat_hash_set.h"
#include "base/limits.h"
#include "base/status.h"
#include "scheduler/tables/indexes.h"

namespace fairshare {

namespace {

using Results = std::map<int64_t, bool>;  // Whether each index that has ended succeeded.

bool IsMet(Condition condition, bool succeeded) {
  return condition == Condition::kAny || condition == Condition::kStart ||
         succeeded == (condition == Condition::kSuccess);
}

std::string TextOf(const App& app, std::optional<int64_t> index) {
  return absl::StrCat(index ? absl::StrCat("index ", *index, " of ") : "", "app ", Number(app.id()),
                      " (", app.facts.settings.name, ")");
}

std::string WhyNever(const Milestone& milestone, std::optional<int64_t> index) {
  const char* became = "failed or was cancelled";
  if (!index)
    became = milestone.app->failed > 0 || milestone.app->facts.outcome == AppOutcome::kLeaseExpired
                 ? "failed"
                 : "was cancelled";
  return absl::StrCat("as it was to run after the ", milestone.succeeded ? "failure" : "success",
                      " of ", TextOf(*milestone.app, index), ", which ",
                      milestone.succeeded ? "succeeded" : became);
}

std::vector<int64_t> IndexesOf(const RequestSpec& request) {
  if (!request.array.indexes.empty()) return request.array.indexes;
  std::vector<int64_t> indexes(request.number);
  std::iota(indexes.begin(), indexes.end(), 0);
  return indexes;
}

std::vector<int64_t> DecidedAmong(std::vector<int64_t> indexes, const App& array) {
  if (array.retired()) return indexes;
  absl::flat_hash_set<int64_t> running;
  for (const Allocation* const allocation : AllocationsOf(array))
    running.insert(allocation->facts.index);
  std::erase_if(indexes, [&](int64_t index) {
    const Request* const holder = FindHolder(*array.requests[0], index);
    return holder == nullptr || running.contains(index) || IsWaiting(*holder, index);
  });
  return indexes;
}

absl::StatusOr<Results> ResultsOf(const App& array, const std::vector<int64_t>& indexes) {
  const std::vector<int64_t> decided = DecidedAmong(indexes, array);
  const bool all_went_well =
      array.failed + array.cancelled == 0 && (array.live() || HasSucceeded(array));
  absl::flat_hash_map<int64_t, bool> last;
  int64_t unplaced = array.failed + array.cancelled;
  for (const Allocation* at = array.newest; at != nullptr && !decided.empty() && !all_went_well;
       at = at->older) {
    const AllocationFacts& facts = at->facts;
    const bool well = facts.reason == EndReason::kCompleted || facts.reason == EndReason::kReleased;
    if (last.emplace(facts.index, well).second && facts.has_failed()) --unplaced;
  }
  Results results;
  for (const int64_t index : decided) {
    if (last.contains(index) || all_went_well) {
      results[index] = all_went_well || last[index];
    } else if (array.events.forgotten() == 0 ||
               !HasHadItsTurn(*FindHolder(*array.requests[0], index), index)) {
      results[index] = false;
    } else if (unplaced <= 0) {
      results[index] = true;
    } else {
      return WrongState(TextOf(array, index), " ended too long ago to be waited for");
    }
  }
  return results;
}

std::vector<int64_t> AwaitedIndexes(const Dependency& dependency, const RequestSpec& own) {
  return dependency.by_index ? IndexesOf(own) : std::vector{dependency.index.value_or(0)};
}

absl::Status CheckByIndex(const AppSpec& spec) {
  if (spec.requests.size() != 1 || spec.requests[0].placement.gang ||
      spec.requests[0].mode == RequestMode::kKeep || spec.settings.lease)
    return Invalid("only an array can wait index by index: one request with a count, and no gang");
  if (std::cmp_greater(spec.requests[0].number, limits::kListedIndexes))
    return Invalid("it waits by index with more than the limit of ", limits::kListedIndexes,
                   " indexes");
  return absl::OkStatus();
}

}  // namespace

std::string AwaitedText(const AppTable& apps, const Dependency& dependency) {
  constexpr std::array kVerbs = {"succeed", "end", "fail", "start"};
  return absl::StrCat(dependency.by_index ? "the same index of " : "",
                      TextOf(*apps.Find(dependency.app), dependency.index), " to ",
                      kVerbs[static_cast<size_t>(dependency.condition)]);
}

absl::Status Gates::Check(const AppSpec& spec) const {
  const std::vector<Dependency>& after = spec.start.after;
  if (after.size() > limits::kDependencies)
    return Invalid("it waits for more than the limit of ", limits::kDependencies, " apps");
  if (std::ranges::count_if(after, &Dependency::by_index) > 1)
    return Invalid("an app can wait index by index for one array only");
  for (const Dependency& dependency : after) {
    ASSIGN_OR_RETURN(const App* const other, tables_.apps.Require(dependency.app));
    if (!dependency.by_index && !dependency.index) continue;
    if ((dependency.by_index && dependency.index) || dependency.condition == Condition::kStart)
      return Invalid(
          "an app can wait for the end of one index or of each, or for the start of a whole app");
    if (dependency.by_index) RETURN_IF_ERROR(CheckByIndex(spec));
    if (!IsArray(*other)) return Invalid(TextOf(*other, {}), " is not an array");
    const std::vector<int64_t> indexes =
        AwaitedIndexes(dependency, dependency.by_index ? spec.requests[0] : RequestSpec());
    for (const int64_t index : indexes) {
      if (FindHolder(*other->requests[0], index) == nullptr)
        return NotFound(TextOf(*other, {}), " has no index ", index);
    }
    RETURN_IF_ERROR(ResultsOf(*other, indexes).status());
  }
  return absl::OkStatus();
}

void Gates::WaitFor(App& app, uint32_t position) const {
  const Dependency& dependency = app.facts.start.after[position];
  App* const other = tables_.apps.Find(dependency.app);
  const bool starts = dependency.condition == Condition::kStart;
  if (other == nullptr || other->retired() || (starts && other->facts.started)) return;
  if (dependency.index && (!IsArray(*other) || !DecidedAmong({*dependency.index}, *other).empty()))
    return;
  const int64_t awaited = dependency.index.value_or(starts ? kAtStart : kAtEnd);
  other->dependents.insert({dependency.by_index ? kAtEachIndex : awaited, {app.id(), position}});
  if (!dependency.by_index) app.unmet.insert(position);
}

bool Gates::IsBlocked(const App& app) {
  const StartRules& rules = app.facts.start;
  const bool is_early = rules.begin > tables_.now;
  if (is_early) tables_.timers.Set({*rules.begin, TimerKind::kBegin, Number(app.id())});
  return is_early || rules.held != HeldBy::kNobody || !app.unmet.empty();
}

void Gates::Restore(App& app) {
  for (uint32_t position = 0; position < app.facts.start.after.size(); ++position)
    WaitFor(app, position);
  app.blocked = IsBlocked(app);
}

void Gates::Enter(App& app) {
  Restore(app);
  for (uint32_t position = 0; position < app.facts.start.after.size() && app.live(); ++position) {
    const Dependency& dependency = app.facts.start.after[position];
    App& other = *tables_.apps.Find(dependency.app);
    if (dependency.by_index) {
      Request& array = *app.requests[0];
      const std::vector<int64_t> indexes = IndexesOf(array.spec);
      array.progress.next_index = array.spec.number;
      array.blocked.insert(indexes.begin(), indexes.end());
      for (const int64_t index : indexes)
        tables_.changes.reruns.push_back({.app = app.id(), .index = index, .blocked = true});
      for (const Results results = ResultsOf(other, indexes).value();
           const auto& [index, succeeded] : results)
        DecideIndex(app, position, {&other, index, succeeded}, index);
    } else if (!app.unmet.contains(position)) {
      const bool succeeded = dependency.index
                                 ? ResultsOf(other, {*dependency.index})->begin()->second
                                 : HasSucceeded(other);
      Decide(app, position, {&other, kAtEnd, succeeded});
    }
  }
}

void Gates::Review(App& app) {
  if (!app.live() || std::exchange(app.blocked, IsBlocked(app)) == app.blocked) return;
  for (const std::unique_ptr<Request>& request : app.requests) executor_.Recount(*request, 0);
  tables_.changes.NoteNews(app);
}

void Gates::Decide(App& app, uint32_t position, const Milestone& milestone) {
  const Dependency& dependency = app.facts.start.after[position];
  if (!IsMet(dependency.condition, milestone.succeeded)) {
    app.facts.cancellation = WhyNever(milestone, dependency.index);
    executor_.EndApp(app, AppOutcome::kCancelled, EndReason::kCancelled);
  } else if (app.unmet.erase(position) > 0 && app.unmet.empty()) {
    Review(app);
  }
}

void Gates::DecideIndex(App& app, uint32_t position, const Milestone& milestone, int64_t index) {
  Request& array = *app.requests[0];
  if (array.blocked.erase(index) == 0) return;
  const bool is_met = IsMet(app.facts.start.after[position].condition, milestone.succeeded);
  executor_.SetRerun(array, index, {is_met ? 1U : 0U});
  if (!is_met) {
    executor_.CountCancelled(array, index);
    tables_.changes.NoteProgress(array);
    app.facts.cancellation = WhyNever(milestone, index);
    tables_.changes.NoteFacts(app);
  }
  executor_.Recount(array, 0);
}

void Gates::Tell(const Milestone& milestone, int64_t awaited) {
  for (auto [at, end] = milestone.app->dependents.equal_range(awaited); at != end; ++at) {
    const auto [id, position] = at->second;
    App* const app = tables_.apps.Find(id);
    if (app == nullptr || !app->live()) continue;
    if (awaited == kAtEachIndex) {
      if (milestone.what != kAtEnd) DecideIndex(*app, position, milestone, milestone.what);
      for (const std::set<int64_t>& left = app->requests[0]->blocked;
           milestone.what == kAtEnd && !left.empty();)
        DecideIndex(*app, position, {milestone.app, kAtEnd, false}, *left.begin());
      executor_.FinishIfDone(*app);
    } else if (app->unmet.contains(position)) {
      // An index that is still waited for when its app ends has never run.
      const bool never_ran = awaited >= 0 && milestone.what == kAtEnd;
      Decide(*app, position, {milestone.app, awaited, milestone.succeeded && !never_ran});
    }
  }
}

bool Gates::Settle() {
  std::deque<Milestone>& milestones = executor_.milestones();
  const bool any = !milestones.empty();
  for (; !milestones.empty(); milestones.pop_front()) {
    const Milestone milestone = milestones.front();
    std::multimap<int64_t, Dependent>& dependents = milestone.app->dependents;
    if (milestone.what >= 0) Tell(milestone, kAtEachIndex);
    if (milestone.what != kAtEnd) Tell(milestone, milestone.what);
    for (; milestone.what == kAtEnd && !dependents.empty();
         dependents.erase(int64_t{dependents.begin()->first}))
      Tell(milestone, dependents.begin()->first);
  }
  return any;
}

}  // namespace fairshare
