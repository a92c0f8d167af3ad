#include "sim/observer.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_split.h"
#include "api/specs.h"
#include "api/to_proto.h"
#include "sim/app_figures.h"

namespace fairshare {
namespace {

constexpr size_t kMostPlottedQueues = 1000;

// In this order each queue is followed by those below it.
using PathKey = std::vector<std::string>;
PathKey KeyOfPath(absl::string_view path) { return absl::StrSplit(path, '.'); }

void FillMeans(const Curve& curve, KindSet shown, const KindTable& kinds, double end,
               ProtoAmounts& out) {
  for (const Kind kind : shown) {
    if (const double mean = curve.Mean(kind, end); mean > 0)
      out[kinds.name(kind)] = mean / LaneUnitsPerAmount(kinds.unit(kind));
  }
}

template <typename Source>
void AddHoursOf(const Source& source, v1::Experience& out) {
  for (const auto& [kind, hours] : source.delivered_hours())
    (*out.mutable_delivered_hours())[kind] += hours;
  for (const auto& [kind, hours] : source.due_hours()) (*out.mutable_due_hours())[kind] += hours;
}

}  // namespace

Observer::Subject& Observer::Subjects::Of(uint64_t id, const std::string& name,
                                          size_t most_plotted) {
  Subject*& known = by_id[id];
  if (known != nullptr && known->name == name) return *known;
  Subject*& named = by_name[name];
  if (named == nullptr) {
    const Curve blank(in_order.size() < most_plotted);
    named = &in_order.emplace_back(Subject{name, blank, blank, blank});
  }
  return *(known = named);
}

void Observer::AdvanceTo(double seconds) {
  if (seconds <= now_) return;
  while (steps_.StretchTowards(seconds)) {
    capacity_.Halve();
    for (Subject& queue : queues_.in_order) {
      for (Curve* const curve : {&queue.usage, &queue.share, &queue.demand}) curve->Halve();
    }
  }
  for (const Standing& standing : standing_)
    standing.curve->Add(standing.amounts, kinds_, now_, seconds, steps_);
  now_ = seconds;
}

void Observer::Observe(const CoreView& view, absl::Duration now) {
  AdvanceTo(absl::ToDoubleSeconds(now));
  kinds_ = kinds_ | view.nodes.capacity().Kinds();
  standing_ = {{&capacity_, view.nodes.capacity()}};
  // The core does not renew its shares while nothing waits. Each queue is then due what it has.
  const bool contended = view.tree.root().totals.pending() > 0;
  for (const std::unique_ptr<Queue>& queue : view.tree.queues()) {
    const Totals& totals = queue->totals;
    if (totals.running() + totals.pending() == 0) continue;
    Subject& subject = queues_.Of(queue->id, queue->path, kMostPlottedQueues);
    standing_.push_back({&subject.usage, totals.usage()});
    standing_.push_back({&subject.share, contended ? queue->fair_share : totals.usage()});
    standing_.push_back({&subject.demand, totals.demand()});
  }
  for (const auto& [key, account] : view.tree.root().accounts) {
    if (account.holder == Holder::kUser && account.totals.running() > 0)
      standing_.push_back({&users_.Of(account.id, account.name, 0).usage, account.totals.usage()});
  }
}

void Observer::ObserveEnd(const CoreView& view) {
  for (Subject& queue : queues_.in_order) DescribeHours(view, queue.name, queue.hours);
}

void Observer::Plot(const KindTable& kinds, v1::Timeline& timeline) const {
  const auto plot = [&](const Curve& curve, google::protobuf::Map<std::string, v1::Series>& out) {
    for (const Kind kind : kinds_) {
      for (const double mean : curve.MeansByStep(kind, now_, steps_))
        out[kinds.name(kind)].add_values(mean / LaneUnitsPerAmount(kinds.unit(kind)));
    }
  };
  timeline.set_step(steps_.length());
  plot(capacity_, *timeline.mutable_capacity());
  std::map<PathKey, const Subject*> plotted;
  for (size_t i = 0; i < std::min(queues_.in_order.size(), kMostPlottedQueues); ++i)
    plotted[KeyOfPath(queues_.in_order[i].name)] = &queues_.in_order[i];
  for (const auto& [key, queue] : plotted) {
    v1::QueueTimeline& out = *timeline.add_queues();
    out.set_path(queue->name);
    plot(queue->usage, *out.mutable_usage());
    plot(queue->share, *out.mutable_fair_share());
    plot(queue->demand, *out.mutable_demand());
  }
}

void Observer::Finish(const KindTable& kinds, v1::Report& report, double least_seconds) {
  // A run of no length is shown as one step of its final state.
  AdvanceTo(std::max(report.summary().duration(), steps_.length()));
  Plot(kinds, *report.mutable_timeline());
  const double end = std::max(report.summary().duration(), least_seconds);
  AdvanceTo(end);

  absl::flat_hash_map<absl::string_view, AppFigures> by_path;
  std::map<std::string, AppFigures> by_user;
  for (const Subject& queue : queues_.in_order) by_path[queue.name];
  for (const v1::App& app : report.apps()) {
    by_user[app.user()].Add(app, end);
    if (app.state() == v1::APP_STATE_REJECTED || app.queue().empty()) continue;
    const absl::string_view path = app.queue();
    for (size_t length = path.size(); length != std::string::npos;
         length = path.rfind('.', length - 1))
      by_path[path.substr(0, length)].Add(app, end);
  }
  const auto fill = [&](const std::string& name, const AppFigures& figures,
                        const Subjects& subjects, v1::Experience& out) {
    out.set_name(name);
    figures.Fill(out);
    if (const auto seen = subjects.by_name.find(name); seen != subjects.by_name.end()) {
      AddHoursOf(seen->second->hours, out);
      FillMeans(seen->second->usage, kinds_, kinds, now_, *out.mutable_usage());
      FillMeans(seen->second->share, kinds_, kinds, now_, *out.mutable_fair_share());
    }
  };
  std::map<PathKey, absl::string_view> paths;
  for (const auto& [path, figures] : by_path) paths[KeyOfPath(path)] = path;
  for (const auto& [key, path] : paths)
    fill(std::string(path), by_path[path], queues_, *report.add_by_queue());
  absl::flat_hash_map<absl::string_view, std::vector<const v1::Account*>> in_leaves;
  for (const v1::Account& user : report.users()) in_leaves[user.name()].push_back(&user);
  for (const auto& [user, figures] : by_user) {
    v1::Experience& out = *report.add_by_user();
    fill(user, figures, users_, out);
    for (const v1::Account* const in_leaf : in_leaves[user]) AddHoursOf(*in_leaf, out);
  }
  SpreadWaits(report);
}

}  // namespace fairshare
