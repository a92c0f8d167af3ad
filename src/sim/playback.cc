#include "sim/playback.h"

#include <algorithm>
#include <queue>

#include "absl/container/flat_hash_map.h"
#include "base/duration.h"
#include "base/status.h"
#include "sim/expectations.h"
#include "sim/submission_order.h"
#include "sim/tally.h"

namespace fairshare {
namespace {

// The finalizer of SplitMix64. Unlike the standard distributions, it is the same everywhere.
uint64_t Mixed(uint64_t state, uint64_t value) {
  uint64_t bits = state + value + 0x9E3779B97F4A7C15U;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBU;
  return bits ^ (bits >> 31);
}

class Playback {
 public:
  Playback(const Scenario& scenario, Stage& stage) : scenario_(scenario), stage_(stage) {
    for (const size_t i : OrderOfSubmission(scenario))
      cues_.push_back({scenario.apps[i].submit, Cue::kSubmit, i});
    for (size_t i = 0; i < scenario.nodes.size(); ++i)
      cues_.push_back({scenario.nodes[i].join, Cue::kJoin, i});
    for (size_t i = 0; i < scenario.events.size(); ++i)
      cues_.push_back({scenario.events[i].at, Cue::kEvent, i});
    std::ranges::stable_sort(cues_, {}, [](const Cue& cue) { return std::tie(cue.at, cue.step); });
    first_app_.resize(scenario.apps.size());

    first_node_.resize(scenario.nodes.size());
    for (const ScenarioApps& apps : scenario.apps) {
      for (const RequestSpec& request : apps.spec.requests)
        expected_grants_ += static_cast<double>(request.number * apps.copies.size());
    }
  }

  absl::StatusOr<v1::Report> Run(const std::function<void(const Progress&)>& on_progress) && {
    const absl::Duration until = scenario_.until.value_or(absl::InfiniteDuration());
    for (absl::Duration next = NextInstant(); next <= until && next != absl::InfiniteDuration();
         next = NextInstant()) {
      RETURN_IF_ERROR(PlayInstant(next));
      if (on_progress) on_progress({LengthSoFar(), FractionDone(), tally_.granted()});
    }
    // Nothing more can happen, so the rest of the run need not be waited for.
    if (NextInstant() != absl::InfiniteDuration() || (scenario_.until && stage_.skips_time()))
      RETURN_IF_ERROR(stage_.AdvanceTo(until));
    if (scenario_.until) tally_.AdvanceTo(*scenario_.until);
    v1::Report report;
    RETURN_IF_ERROR(stage_.Describe(report));
    ListOwnApps(report);
    // It would differ between a simulation and a live run.
    for (v1::Node& node : *report.mutable_nodes()) node.clear_idle_seconds();
    report.mutable_notes()->Assign(notes_.begin(), notes_.end());
    tally_.Summarize(scenario_.kinds, report);
    CheckExpectations(scenario_, report);
    return report;
  }

 private:
  struct Cue {
    // The order within an instant. Apps come before nodes, so that none gets a head start.
    enum Step : uint8_t { kSubmit, kJoin, kEvent };
    absl::Duration at;
    Step step;
    size_t item;
  };

  struct PlayedApp {
    size_t item = 0;
    int64_t copy = 0;
    Submission submission = absl::UnknownError("not yet submitted");
    std::optional<absl::Duration> cancelled;
    std::optional<absl::Duration> started;
    absl::Duration last_ending;
  };

  struct PlayedNode {
    size_t item = 0;
    bool lost = false;
  };

  struct Running {
    StagedGrant grant;
    size_t app = 0;
    absl::Duration since;
  };

  using Ending = std::pair<absl::Duration, AllocationId>;

  // An idle wake-up is part of the run only if something is sure to follow it.
  absl::Duration LengthSoFar() {
    return scenario_.until || NextOwnInstant() != absl::InfiniteDuration() ? now_ : tally_.now();
  }

  double FractionDone() const {
    if (scenario_.until)
      return now_ < *scenario_.until ? absl::FDivDuration(now_, *scenario_.until) : 1;
    return std::min(1.0, static_cast<double>(tally_.granted()) / std::max(expected_grants_, 1.0));
  }

  absl::Duration NextInstant() { return std::min(NextOwnInstant(), std::max(now_, news_.wake)); }

  absl::Duration NextOwnInstant() {
    while (!endings_.empty() && !running_.contains(endings_.top().second)) endings_.pop();
    return std::min(next_cue_ < cues_.size() ? cues_[next_cue_].at : absl::InfiniteDuration(),
                    endings_.empty() ? absl::InfiniteDuration() : endings_.top().first);
  }

  const Cue* TakeCue(Cue::Step step) {
    const bool due =
        next_cue_ < cues_.size() && cues_[next_cue_].at == now_ && cues_[next_cue_].step == step;
    return due ? &cues_[next_cue_++] : nullptr;
  }

  absl::Status PlayInstant(absl::Duration now) {
    now_ = now;
    // An instant at which the scheduler wakes and does nothing does not lengthen the run.
    if (now == NextOwnInstant()) tally_.AdvanceTo(now);
    RETURN_IF_ERROR(stage_.AdvanceTo(now));
    while (const Cue* const cue = TakeCue(Cue::kSubmit)) RETURN_IF_ERROR(Submit(cue->item));
    RETURN_IF_ERROR(FinishDue());
    RETURN_IF_ERROR(JoinDue());
    bool has_lost_node = false;
    while (const Cue* const cue = TakeCue(Cue::kEvent)) {
      has_lost_node |= scenario_.events[cue->item].action == ScenarioEvent::Action::kLoseNode;
      RETURN_IF_ERROR(Happen(scenario_.events[cue->item]));
    }
    news_.grants.clear();
    news_.stopped.clear();
    RETURN_IF_ERROR(stage_.Settle(news_));
    if (!news_.grants.empty() || !news_.stopped.empty()) tally_.AdvanceTo(now);
    for (const StagedGrant& grant : news_.grants) Start(grant);
    for (const AllocationId id : news_.stopped) {
      const auto stopped = running_.extract(id);
      if (!stopped) continue;
      NoteEnd(stopped.mapped());
      // What an event or a time limit stops has been dealt with, except the rest of a gang.
      if (!has_lost_node)
        tally_.AddPreempted(stopped.mapped().grant.amounts, now - stopped.mapped().since);
    }
    return endless_;
  }

  absl::Status Submit(size_t item) {
    const ScenarioApps& apps = scenario_.apps[item];
    first_app_[item] = apps_.size();
    AppSpec spec = apps.spec;
    absl::Status refusal;
    for (auto [others, dependency] : apps.after) {
      for (int64_t copy = others.begin; copy < others.end; ++copy) {
        const Submission& other = apps_[first_app_[others.item] + copy].submission;
        if (!other.ok())
          refusal =
              WrongState("it was to wait for ", scenario_.apps[others.item].copies.NameOf(copy),
                         ", which was rejected");
        dependency.app = other.value_or(AppId{});
        spec.start.after.push_back(dependency);
      }
    }
    for (int64_t copy = 0; copy < apps.copies.size(); ++copy) {
      spec.settings.name = apps.copies.NameOf(copy);
      PlayedApp& app = apps_.emplace_back(PlayedApp{.item = item, .copy = copy});
      if (refusal.ok()) {
        RETURN_IF_ERROR(stage_.Submit(spec, app.submission));
      } else {
        app.submission = refusal;
      }
      if (app.submission.ok()) apps_by_id_[*app.submission] = apps_.size() - 1;
    }
    return absl::OkStatus();
  }

  absl::Status JoinDue() {
    std::vector<NodeSpec> joining;
    const size_t first = nodes_.size();
    while (const Cue* const cue = TakeCue(Cue::kJoin)) {
      const ScenarioNodes& nodes = scenario_.nodes[cue->item];
      first_node_[cue->item] = nodes_.size();
      for (int64_t copy = 0; copy < nodes.copies.size(); ++copy) {
        joining.emplace_back(nodes.spec).name = nodes.copies.NameOf(copy);
        nodes_.push_back({.item = cue->item});
      }
    }
    if (joining.empty()) return absl::OkStatus();
    RETURN_IF_ERROR(stage_.Join(joining));
    // Only now is it known that the sum is within the limit.
    for (size_t node = first; node < nodes_.size(); ++node)
      tally_.AddCapacity(CapacityOf(nodes_[node]), 1);
    return absl::OkStatus();
  }

  Quantities CapacityOf(const PlayedNode& node) const {
    return scenario_.kinds.ToQuantities(scenario_.nodes[node.item].spec.capacity).value();
  }

  absl::Status FinishDue() {
    grants_.clear();
    for (; !endings_.empty() && endings_.top().first == now_; endings_.pop()) {
      if (const auto ended = running_.extract(endings_.top().second)) {
        grants_.push_back(ended.mapped().grant);
        NoteEnd(ended.mapped());
      }
    }
    return grants_.empty() ? absl::OkStatus() : stage_.Finish(grants_);
  }

  absl::Status Change(const PlayedApp& app, const ScenarioEvent& event) {
    if (!app.submission.ok()) return absl::OkStatus();
    const bool moves = event.action == ScenarioEvent::Action::kMove;
    absl::Status refusal;
    RETURN_IF_ERROR(moves ? stage_.Move(*app.submission, event.queue, refusal)
                          : stage_.SetHeld(*app.submission,
                                           event.action == ScenarioEvent::Action::kHold, refusal));
    NoteRefusal((moves ? "the move of " : "the hold or release of ") +
                    scenario_.apps[app.item].copies.NameOf(app.copy),
                refusal);
    return absl::OkStatus();
  }

  void NoteRefusal(const std::string& what, const absl::Status& refusal) {
    if (!refusal.ok())
      notes_.push_back(absl::StrCat("at ", DurationText(now_), " ", what,
                                    " changed nothing: ", refusal.message()));
  }

  absl::Status Happen(const ScenarioEvent& event) {
    using enum ScenarioEvent::Action;
    if (event.action == kReload || event.action == kBook) {
      absl::Status refusal;
      RETURN_IF_ERROR(event.action == kBook ? stage_.Book(event.booking, refusal)
                                            : stage_.Reload(*event.config, refusal));
      NoteRefusal(event.action == kBook ? "the booking" : "the new config", refusal);
      return absl::OkStatus();
    }
    for (int64_t copy = event.targets.begin; copy < event.targets.end; ++copy) {
      if (event.action == kLoseNode) {
        RETURN_IF_ERROR(Lose(first_node_[event.targets.item] + copy));
        continue;
      }
      PlayedApp& app = apps_[first_app_[event.targets.item] + copy];
      RETURN_IF_ERROR(event.action == kCancel ? Cancel(app) : Change(app, event));
    }
    absl::erase_if(running_, [&](const auto& entry) {
      const bool gone = IsGone(entry.second);
      if (gone) NoteEnd(entry.second);
      return gone;
    });
    return absl::OkStatus();
  }

  absl::Status Cancel(PlayedApp& app) {
    if (!app.submission.ok() || app.cancelled) return absl::OkStatus();
    app.cancelled = now_;
    return stage_.Cancel(*app.submission);
  }

  absl::Status Lose(size_t node) {
    if (std::exchange(nodes_[node].lost, true)) return absl::OkStatus();
    tally_.AddCapacity(CapacityOf(nodes_[node]), -1);
    return stage_.Lose(node);
  }

  bool IsGone(const Running& running) const {
    return apps_[running.app].cancelled || nodes_[running.grant.node].lost;
  }

  void Start(const StagedGrant& grant) {
    const Running running{grant, apps_by_id_.at(grant.app), now_};
    // A daemon may have made the grant before it heard of a loss in the same instant.
    if (IsGone(running)) return;
    PlayedApp& app = apps_[running.app];
    if (!app.started) app.started = now_;
    tally_.CountGrant();
    tally_.AddUsage(grant.amounts, 1);
    const auto& range = scenario_.apps[app.item].durations[grant.request];
    const absl::Duration wanted = range ? DurationOf(app, grant, *range) : absl::InfiniteDuration();
    (running_[grant.id] = running).grant.overran = grant.time_limit < wanted;
    const absl::Duration length = std::min(wanted, grant.time_limit);
    if (length != absl::InfiniteDuration()) endings_.emplace(now_ + length, grant.id);
    if (!scenario_.until && length != absl::InfiniteDuration() && next_cue_ == cues_.size() &&
        scenario_.apps[app.item].spec.requests[grant.request].mode == RequestMode::kKeep) {
      endless_ = Invalid("the `keep` of ", scenario_.apps[app.item].copies.name,
                         " is replaced at each time limit, so the scenario needs `until`");
    }
  }

  void NoteEnd(const Running& running) {
    tally_.AddUsage(running.grant.amounts, -1);
    apps_[running.app].last_ending = now_;
  }

  // It depends on which allocation this is, not on when it was granted, so a change of policy
  // changes no allocation's length. The members of a gang end together.
  absl::Duration DurationOf(const PlayedApp& app, const StagedGrant& grant,
                            const Range<absl::Duration>& range) const {
    const RequestSpec& request = scenario_.apps[app.item].spec.requests[grant.request];
    const uint64_t bits =
        Mixed(Mixed(Mixed(Mixed(Mixed(0, scenario_.seed), app.item), app.copy), grant.request),
              request.placement.gang ? grant.index / request.number : grant.index);
    const uint64_t choices = absl::ToInt64Milliseconds(range.high - range.low) + 1;
    return choices == 1 ? range.high : range.low + absl::Milliseconds(bits % choices);
  }

  // Replaces the stage's apps by the scenario's own, rejected ones included, in scenario time.
  void ListOwnApps(v1::Report& report) const {
    google::protobuf::RepeatedPtrField<v1::App> staged;
    staged.Swap(report.mutable_apps());
    for (const PlayedApp& app : apps_) {
      const ScenarioApps& given = scenario_.apps[app.item];
      v1::App& out = *report.add_apps();
      if (app.submission.ok()) {
        const auto found =
            std::lower_bound(staged.begin(), staged.end(), Number(*app.submission),
                             [](const v1::App& other, uint64_t id) { return other.id() < id; });
        if (found != staged.end() && found->id() == Number(*app.submission)) out = *found;
      } else {
        out.set_queue(given.spec.queue);
        out.set_user(given.spec.settings.user);
        out.set_state(v1::APP_STATE_REJECTED);
        out.set_reason(std::string(app.submission.status().message()));
      }
      out.set_name(given.copies.NameOf(app.copy));
      out.set_submitted(absl::ToDoubleSeconds(given.submit));
      out.clear_started();
      if (app.started) out.set_started(absl::ToDoubleSeconds(*app.started));
      // They would differ between a simulation and a live run.
      out.clear_running_since();
      out.clear_nodes();
      if (given.spec.start.begin) out.set_begin(UnixSeconds(*given.spec.start.begin));
      if (!out.has_ended()) continue;
      const bool cancelled = app.cancelled && out.state() == v1::APP_STATE_CANCELLED;
      absl::Duration end = cancelled ? *app.cancelled : app.last_ending;
      if (!cancelled && !app.started) end = std::max(given.submit, stage_.TimeOf(out.ended()));
      out.set_ended(absl::ToDoubleSeconds(end));
    }
  }

  const Scenario& scenario_;
  Stage& stage_;
  absl::Duration now_;
  std::vector<Cue> cues_;
  size_t next_cue_ = 0;
  double expected_grants_ = 0;

  std::vector<PlayedApp> apps_;
  std::vector<PlayedNode> nodes_;
  // By the scenario's item.
  std::vector<size_t> first_app_;
  std::vector<size_t> first_node_;

  absl::flat_hash_map<AppId, size_t> apps_by_id_;

  absl::flat_hash_map<AllocationId, Running> running_;
  std::priority_queue<Ending, std::vector<Ending>, std::greater<>> endings_;
  std::vector<StagedGrant> grants_;
  StagedNews news_;
  Tally tally_;
  std::vector<std::string> notes_;
  absl::Status endless_;
};

}  // namespace

absl::StatusOr<v1::Report> Play(const Scenario& scenario, Stage& stage,
                                const std::function<void(const Progress&)>& on_progress) {
  return Playback(scenario, stage).Run(on_progress);
}

}  // namespace fairshare
