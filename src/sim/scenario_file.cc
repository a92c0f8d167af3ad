#include "sim/scenario_file.h"

#include <filesystem>

#include "absl/container/flat_hash_set.h"
#include "base/duration.h"
#include "config/queue_file.h"
#include "scheduler/commands/checks.h"
#include "scheduler/commands/node_checks.h"
#include "scheduler/inspect/core_view.h"
#include "sim/expectation_reader.h"
#include "sim/name_index.h"
#include "sim/ranges.h"
#include "sim/submission_order.h"

namespace fairshare {
namespace {

constexpr int64_t kLargestSeed = int64_t{1} << 53;

class ScenarioReader {
 public:
  ScenarioReader(YamlDocument& document, std::filesystem::path directory,
                 const Config* instead = nullptr)
      : document_(document), root_(document), directory_(std::move(directory)), instead_(instead) {}

  absl::StatusOr<Scenario> Read() && {
    if (root_["queues"].present() && !root_["config"].present()) {
      root_["queues"].Report("this looks like a queue file; a scenario names one under `config`");
      return document_.status();
    }
    root_.CheckKeys({.known = {"config", "nodes", "apps", "events", "until", "seed", "expect"}});
    RETURN_IF_ERROR(ReadQueues(root_["config"]));
    scenario_.until = root_["until"].Duration();
    scenario_.seed = root_["seed"].Integer(0, kLargestSeed).value_or(1);
    for (const YamlValue& item : root_["nodes"].Items()) ReadNodes(item);
    for (const YamlValue& item : root_["apps"].Items()) ReadApps(item);
    for (size_t at = 0; const YamlValue& item : root_["apps"].Items()) ReadDependencies(item, at++);
    CheckForRings();
    for (const YamlValue& item : root_["events"].Items()) ReadEvent(item);
    scenario_.expectations =
        ReadExpectations(root_["expect"], scenario_.kinds, app_names_, node_names_);
    CheckThatItEnds();
    RETURN_IF_ERROR(document_.status());
    return std::move(scenario_);
  }

 private:
  absl::StatusOr<Config> ReadConfigAt(const YamlValue& value) const {
    if (value.is_map()) return ReadConfig(value, node_kinds_);
    const std::optional<std::string> path = value.Text();
    return path ? ReadQueueFile(directory_ / *path) : DefaultConfig();
  }

  absl::Status ReadQueues(const YamlValue& value) {
    for (const YamlValue& item : root_["nodes"].Items()) {
      for (const YamlValue& field : item["resources"].Fields()) node_kinds_.push_back(field.key());
    }
    ASSIGN_OR_RETURN(scenario_.config, ReadConfigAt(value));
    if (instead_ != nullptr) {
      // The nodes and apps may name kinds that only the scenario's own file declares.
      Config own = std::exchange(scenario_.config, *instead_);
      scenario_.config.kinds.merge(own.kinds);
    }
    scenario_.kinds = KindsOf(scenario_.config);

    // Apps come before nodes, so the kinds that nodes bring must be known from the start.
    for (const std::string& name : node_kinds_) {
      if (!scenario_.kinds.Find(name) && root_["nodes"].Check(scenario_.kinds.Learn({{name, 0}})))
        scenario_.config.kinds[name] = Unit::kCount;
    }
    // The lanes must be those that a core gives this config.
    scenario_.kinds = KindsOf(scenario_.config);
    return absl::OkStatus();
  }

  // `total` counts the copies so far.
  static Copies ReadCopies(const YamlValue& item, size_t& total, size_t limit) {
    Copies copies{.name = item.Required("name").Text().value_or("?"),
                  .count = item["count"].Integer(0, static_cast<int64_t>(limit))};
    if (total + copies.size() > limit) {
      item.Report(absl::StrCat("there are more than the limit of ", limit));
      copies.count = 0;
    }
    total += copies.size();
    return copies;
  }

  void ReadHeavy(const YamlValue& item, NodeSpec& node) const {
    for (const std::string& text : item["ports"].Texts()) {
      const absl::StatusOr<std::vector<PortRange>> ranges = ParsePorts(text);
      if (item["ports"].Check(ranges.status()))
        node.ports.insert(node.ports.end(), ranges->begin(), ranges->end());
    }
    node.devices = item["devices"].Texts();
    for (const YamlValue& volume : item["volumes"].Items()) {
      volume.CheckKeys({.known = {"name", "size", "shared"}});
      const auto bytes = volume.Required("size").Parsed(ParseSize);
      node.volumes.push_back({volume.Required("name").Text().value_or("?"), bytes.value_or(0),
                              volume["shared"].Boolean().value_or(false)});
    }
    for (const YamlValue& reserved : item["reserved"].Fields()) {
      node.reserved[reserved.key()] = reserved.Amounts(scenario_.kinds);
      // Otherwise the queue may be made later.
      if (scenario_.config.routing.empty() && !root_["events"].present())
        reserved.Check(
            QueueTree(scenario_.config, scenario_.kinds).Require(reserved.key()).status());
    }
  }

  static Selector ReadSelector(const YamlValue& value) {
    Selector selector;
    for (const YamlValue& term : value.Fields()) selector[term.key()] = term.Texts();
    return selector;
  }

  static Placement ReadPlacement(const YamlValue& item) {
    return {.gang = item["gang"].Boolean().value_or(false),
            .same_label = item["same_label"].Text().value_or(""),
            .spread = item["spread"].Boolean().value_or(false),
            .prefer = ReadSelector(item["prefer"]),
            .prefer_for = item["prefer_for"].Duration(),
            .ports = item["ports"].Integer(0, limits::kPortsPerAllocation).value_or(0),
            .volumes = item["volumes"].Texts(),
            .one_per_node = item["one_per_node"].Boolean().value_or(false)};
  }

  void ReadNodes(const YamlValue& item) {
    item.CheckKeys({.known = {"name", "count", "resources", "labels", "join", "ports", "devices",
                              "volumes", "reserved"}});
    ScenarioNodes& nodes = scenario_.nodes.emplace_back();
    nodes.copies = ReadCopies(item, node_total_, limits::kNodes);
    nodes.join = item["join"].Duration().value_or(absl::ZeroDuration());
    nodes.spec = {.name = nodes.copies.name,
                  .capacity = item.Required("resources").Amounts(scenario_.kinds),
                  .labels = item["labels"].ToLabels()};
    ReadHeavy(item, nodes.spec);
    if (item["resources"].present()) {
      const absl::StatusOr<NodeSpec> checked = CheckedNode(nodes.spec, scenario_.kinds);
      if (item.Check(checked.status())) nodes.spec = *checked;
    }
    node_names_.Add(nodes.copies);
    for (int64_t copy = 0; copy < nodes.copies.size(); ++copy) {
      if (distinct_nodes_.insert(nodes.copies.NameOf(copy)).second) continue;
      item["name"].Report("there is already a node named " + Quoted(nodes.copies.NameOf(copy)));
      break;
    }
  }

  void ReadApps(const YamlValue& item) {
    item.CheckKeys({.known = {"name", "count", "queue", "user", "groups", "labels", "priority",
                              "weight", "submit", "requests", "after", "after_any", "after_failure",
                              "by_index", "begin", "hold"}});
    ScenarioApps& apps = scenario_.apps.emplace_back();
    apps.copies = ReadCopies(item, app_total_, limits::kLiveApps);
    apps.submit = item["submit"].Duration().value_or(absl::ZeroDuration());
    apps.spec.queue = item["queue"].Text().value_or("");
    apps.spec.settings = {
        .name = apps.copies.name,
        .user = item["user"].Text().value_or("anonymous"),
        .groups = item["groups"].Texts(),
        .labels = item["labels"].ToLabels(),
        .priority = static_cast<int32_t>(
            item["priority"].Integer(-limits::kPriority, limits::kPriority).value_or(0)),
        .weight = item["weight"].Number().value_or(1)};
    item.Check(CheckAppSettings(apps.spec.settings));
    if (const std::optional<absl::Duration> begin = item["begin"].Duration())
      apps.spec.start.begin = absl::UnixEpoch() + *begin;
    if (item["hold"].Boolean().value_or(false)) apps.spec.start.held = HeldBy::kUser;
    const std::vector<YamlValue> requests = item.Required("requests").Items();
    if (item["requests"].present() && requests.empty())
      item["requests"].Report("list at least one request");
    for (const YamlValue& request : requests) ReadRequest(request, apps);
    app_names_.Add(apps.copies);
  }

  void ReadDependencies(const YamlValue& item, size_t own) {
    ScenarioApps& apps = scenario_.apps[own];
    const bool by_index = item["by_index"].Boolean().value_or(false);
    for (const auto& [key, condition] : {std::pair("after", Condition::kSuccess),
                                         {"after_any", Condition::kAny},
                                         {"after_failure", Condition::kFailure}}) {
      for (const std::string& name : item[key].Texts()) {
        const absl::StatusOr<CopyRange> others = app_names_.Find(name);
        if (!item[key].Check(others.status())) continue;
        if (const absl::Duration due = scenario_.apps[others->item].submit; due > apps.submit)
          item[key].Report(absl::StrCat(Quoted(name), " is not submitted until ", DurationText(due),
                                        ", so this app cannot wait for it"));
        edges_ += (others->end - others->begin) * apps.copies.size();
        if (edges_ > limits::kAllocationsPerRequest)
          item[key].Report(absl::StrCat("there are more than the limit of ",
                                        limits::kAllocationsPerRequest, " dependencies in all"));
        apps.after.push_back({*others, {.condition = condition, .by_index = by_index}});
      }
    }
    if (by_index && apps.after.empty())
      item["by_index"].Report("name the array under `after`, `after_any` or `after_failure`");
  }

  void CheckForRings() const {
    std::vector<bool> has_turn(scenario_.apps.size());
    for (const size_t item : OrderOfSubmission(scenario_)) has_turn[item] = true;
    if (const auto stuck = std::ranges::find(has_turn, false); stuck != has_turn.end())
      root_["apps"].Items()[stuck - has_turn.begin()].Report(
          "it waits for apps that wait for each other, so it could never start");
  }

  void ReadBooking(const YamlValue& value, absl::Duration at) {
    value.CheckKeys({.known = {"name", "selector", "from", "until", "queue", "stops_running"}});
    scenario_.events.push_back(
        {.at = at,
         .action = ScenarioEvent::Action::kBook,
         .booking = {value.Required("name").Text().value_or("?"), ReadSelector(value["selector"]),
                     absl::UnixEpoch() + value["from"].Duration().value_or(at),
                     absl::UnixEpoch() + value.Required("until").Duration().value_or(at),
                     value["queue"].Text().value_or(""),
                     value["stops_running"].Boolean().value_or(false)}});
  }

  void ReadRequest(const YamlValue& item, ScenarioApps& apps) {
    item.CheckKeys({.known = {"name", "count", "keep", "resources", "selector", "duration",
                              "driver", "time_limit", "gang", "same_label", "spread", "prefer",
                              "prefer_for", "ports", "volumes", "one_per_node"}});
    const bool keeps = item["keep"].present();
    if (keeps && item["count"].present()) item["keep"].Report("give count or keep, not both");
    RequestSpec request{
        .name = item["name"].Text().value_or(DefaultRequestName(apps.spec.requests.size())),
        .mode = keeps ? RequestMode::kKeep : RequestMode::kCount,
        .number =
            item[keeps ? "keep" : "count"].Integer(0, limits::kAllocationsPerRequest).value_or(1),
        .resources = item["resources"].Amounts(scenario_.kinds),
        .selector = ReadSelector(item["selector"]),
        .time_limit = item["time_limit"].Duration(),
        .driver = item["driver"].Boolean().value_or(false),
        .placement = ReadPlacement(item)};
    RequestSpec defaulted = request;
    if (defaulted.resources.empty()) defaulted.resources = {{"cpu", 1}};
    item.Check(CheckedRequest(defaulted, scenario_.kinds).status());
    apps.spec.requests.push_back(std::move(request));

    const auto duration = item["duration"].Parsed(
        [](const std::string& text) { return ParseRange<absl::Duration>(text, ParseDuration); });
    apps.durations.push_back(duration);
    if (!keeps || !duration) return;
    if (duration->high < absl::Milliseconds(1)) {
      item["duration"].Report("a `keep` whose allocations take no time would be replaced for ever");
    }
    endless_.emplace_back(scenario_.apps.size() - 1, item["keep"]);
  }

  void ReadEvent(const YamlValue& item) {
    item.CheckKeys(
        {.known = {"at", "lose_node", "cancel", "move", "config", "hold", "release", "book"}});
    const absl::Duration at = item.Required("at").Duration().value_or(absl::ZeroDuration());
    if (item.Fields().size() == 1 && item["at"].present())
      item.Report(
          "say what happens, with `lose_node`, `cancel`, `move`, `hold`, `release`, `book` or "
          "`config`");
    const auto add = [&](const YamlValue& target, ScenarioEvent::Action action,
                         const NameIndex& names, const auto& due_of) {
      const auto targets = target.Parsed([&](const std::string& name) { return names.Find(name); });
      if (!targets) return;
      if (at < due_of(targets->item)) target.Report("it is not there yet at " + DurationText(at));
      scenario_.events.push_back({at, action, *targets, item["move"]["to"].Text().value_or("")});
    };
    add(item["lose_node"], ScenarioEvent::Action::kLoseNode, node_names_,
        [&](size_t at) { return scenario_.nodes[at].join; });
    const auto submit_of = [&](size_t app) { return scenario_.apps[app].submit; };
    add(item["cancel"], ScenarioEvent::Action::kCancel, app_names_, submit_of);
    add(item["hold"], ScenarioEvent::Action::kHold, app_names_, submit_of);
    add(item["release"], ScenarioEvent::Action::kRelease, app_names_, submit_of);
    if (item["book"].present()) ReadBooking(item["book"], at);
    item["move"].CheckKeys({.known = {"app", "to"}});
    item["move"].Required("to");
    add(item["move"].Required("app"), ScenarioEvent::Action::kMove, app_names_, submit_of);
    if (!item["config"].present()) return;
    const absl::StatusOr<Config> config = ReadConfigAt(item["config"]);
    if (item["config"].Check(config.status())) {
      scenario_.events.push_back({.at = at,
                                  .action = ScenarioEvent::Action::kReload,
                                  .config = std::make_shared<const Config>(*config)});
    }
  }

  void CheckThatItEnds() const {
    if (root_["until"].present()) return;
    absl::flat_hash_set<std::pair<size_t, int64_t>> cancelled;
    for (const ScenarioEvent& event : scenario_.events) {
      if (event.action != ScenarioEvent::Action::kCancel) continue;
      for (int64_t copy = event.targets.begin; copy < event.targets.end; ++copy)
        cancelled.emplace(event.targets.item, copy);
    }
    for (const auto& [item, keep] : endless_) {
      int64_t copy = 0;
      while (cancelled.contains(std::pair(item, copy))) ++copy;
      if (copy < scenario_.apps[item].copies.size()) {
        keep.Report("what ends is replaced for ever, so the scenario needs `until`");
      }
    }
  }

  YamlDocument& document_;
  YamlValue root_;
  std::filesystem::path directory_;
  const Config* instead_;
  Scenario scenario_;
  NameIndex node_names_{"node"};
  NameIndex app_names_{"app"};
  absl::flat_hash_set<std::string> distinct_nodes_;
  std::vector<std::string> node_kinds_;
  size_t node_total_ = 0;
  size_t app_total_ = 0;
  int64_t edges_ = 0;
  std::vector<std::pair<size_t, YamlValue>> endless_;  // Each `keep` with a duration, and its app.
};

}  // namespace

absl::StatusOr<Scenario> ReadScenarioFile(const std::string& path, const Config* instead) {
  ASSIGN_OR_RETURN(const std::unique_ptr<YamlDocument> document, YamlDocument::Read(path));
  return ScenarioReader(*document, std::filesystem::path(path).parent_path(), instead).Read();
}

absl::StatusOr<Scenario> ParseScenario(const std::string& text) {
  ASSIGN_OR_RETURN(const std::unique_ptr<YamlDocument> document,
                   YamlDocument::Parse("scenario.yaml", text));
  return ScenarioReader(*document, ".").Read();
}

}  // namespace fairshare
