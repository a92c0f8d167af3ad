#include "config/queue_file.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"
#include "scheduler/lifecycle/checks.h"

namespace fairshare {
namespace {

YamlKeys QueueKeys(bool is_root) {
  YamlKeys keys{.known = {"name", "policy", "weight", "min", "max", "queues"},
                .unsupported = {"history", "preemption", "hold_after", "default_resources",
                                "default_time_limit", "max_time_limit", "max_priority", "routing",
                                "preemptible", "submit", "admin", "max_apps", "max_driver_share",
                                "max_per_app", "max_allocation", "child_template", "limits"}};
  if (is_root) keys.known.emplace_back("resources");
  return keys;
}

absl::StatusOr<double> ParsePercent(absl::string_view text) {
  ASSIGN_OR_RETURN(const double percent, ParseNumber(absl::StripSuffix(text, "%")));
  if (percent < 0 || percent > 100) return Invalid(Quoted(text), " is not from 0% to 100%");
  return percent;
}

absl::StatusOr<std::string> ParseQueueName(const std::string& name) {
  RETURN_IF_ERROR(CheckName("the queue name", name));
  if (absl::StrContains(name, '.')) {
    return Invalid(
        Quoted(name),
        " has a dot, which separates the levels of a path; nest it under `queues` instead");
  }
  return name;
}

class ConfigReader {
 public:
  Config Read(const YamlValue& root, const std::vector<std::string>& other_kinds) {
    for (const YamlValue& field : root["resources"].Fields()) {
      const std::optional<size_t> unit = field.Choice({"count", "bytes"});
      Declare(field, field.key(), unit == 1U ? Unit::kBytes : Unit::kCount);
    }
    for (const std::string& name : other_kinds) {
      if (!kinds_.Find(name)) Declare(root, name, Unit::kCount);
    }
    const std::optional<std::string> name = root["name"].Text();
    if (name && !absl::EqualsIgnoreCase(*name, "root")) {
      root["name"].Report("the top of the file is the queue \"root\"; list others under `queues`");
    }
    config_.root = ReadQueue(root, {.name = "root"}, 0);
    return std::move(config_);
  }

 private:
  void Declare(const YamlValue& where, const std::string& name, Unit unit) {
    const int known = kinds_.size();
    where.Check(kinds_.Declare(name, unit).status());
    if (kinds_.size() > known) config_.kinds[name] = unit;
  }

  // `inherited` has the queue's name and what it takes from its parent.
  QueueSpec ReadQueue(const YamlValue& value, QueueSettings inherited, int depth) {
    value.CheckKeys(depth == 0 ? root_keys_ : queue_keys_);
    QueueSpec queue{.settings = std::move(inherited)};
    QueueSettings& settings = queue.settings;
    const std::optional<size_t> policy = value["policy"].Choice({"drf", "fair", "fifo"});
    if (policy) settings.policy = static_cast<Policy>(*policy);
    const std::optional<double> weight = value["weight"].Number();
    if (weight && value["weight"].Check(CheckWeight(*weight))) settings.weight = std::abs(*weight);
    settings.min = ReadBound(value["min"]);
    settings.max = ReadBound(value["max"]);
    CheckMinWithinMax(value["min"], settings.min.amounts, settings.max.amounts);
    CheckMinWithinMax(value["min"], settings.min.percents, settings.max.percents);
    ReadChildren(value["queues"], queue, depth + 1);
    if (policy && settings.policy == Policy::kFifo && !queue.children.empty()) {
      value["policy"].Report(
          "fifo orders apps, so only a leaf can have it; this queue holds queues");
    }
    return queue;
  }

  void ReadChildren(const YamlValue& list, QueueSpec& parent, int depth) {
    absl::flat_hash_map<std::string, int> lines;
    for (const YamlValue& item : list.Items()) {
      if (depth > limits::kTreeDepth) {
        item.Report(absl::StrCat("the tree is deeper than the limit of ", limits::kTreeDepth,
                                 " levels below the root"));
        return;
      }
      if (++queues_ > limits::kQueues) {
        if (queues_ == limits::kQueues + 1) {
          item.Report(
              absl::StrCat("there are more than the limit of ", limits::kQueues, " queues"));
        }
        return;
      }
      const std::string name = item.Required("name").Parsed(ParseQueueName).value_or("");
      const auto [first, is_new] = lines.emplace(absl::AsciiStrToLower(name), item.line());
      if (!is_new && !name.empty()) {
        item["name"].Report(absl::StrCat(Quoted(name), " is also the name of the queue on line ",
                                         first->second,
                                         "; letter case does not tell queues apart"));
      }
      parent.children.push_back(
          ReadQueue(item, {.name = name, .policy = parent.settings.policy}, depth));
    }
  }

  Bound ReadBound(const YamlValue& value) const {
    Bound bound;
    for (const auto& [kind, field] : value.ByKind(kinds_)) {
      const Unit unit = kinds_.unit(kind);
      const bool is_percent = field.Text().value_or("").ends_with('%');
      const std::optional<double> amount = field.Parsed([&](const std::string& text) {
        return is_percent ? ParsePercent(text) : ParseAmount(text, unit);
      });
      if (amount) (is_percent ? bound.percents : bound.amounts)[kinds_.name(kind)] = *amount;
    }
    return bound;
  }

  static void CheckMinWithinMax(const YamlValue& where, const NamedAmounts& min,
                                const NamedAmounts& max) {
    for (const auto& [kind, amount] : min) {
      const auto limit = max.find(kind);
      if (limit != max.end() && amount > limit->second) {
        where.Report(absl::StrCat("the min of ", kind, " is above the queue's max"));
      }
    }
  }

  const YamlKeys root_keys_ = QueueKeys(true);
  const YamlKeys queue_keys_ = QueueKeys(false);
  Config config_;
  KindTable kinds_;
  size_t queues_ = 1;
};

absl::StatusOr<Config> ToConfig(absl::StatusOr<std::unique_ptr<YamlDocument>> parsed) {
  ASSIGN_OR_RETURN(const std::unique_ptr<YamlDocument> document, std::move(parsed));
  Config config = ReadConfig(YamlValue(*document));
  RETURN_IF_ERROR(document->status());
  return config;
}

}  // namespace

Config ReadConfig(const YamlValue& root, const std::vector<std::string>& other_kinds) {
  return ConfigReader().Read(root, other_kinds);
}

absl::StatusOr<Config> ReadQueueFile(const std::string& path) {
  return ToConfig(YamlDocument::Read(path));
}

absl::StatusOr<Config> ParseQueueFile(const std::string& text) {
  return ToConfig(YamlDocument::Parse("queues.yaml", text));
}

Config DefaultConfig() {
  return {.root = {.settings = {.name = "root"}, .children = {{.settings = {.name = "default"}}}}};
}

}  // namespace fairshare
