#include "config/queue_file.h"

#include <filesystem>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/files.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"
#include "config/import/peer_format.h"
#include "config/routing_reader.h"
#include "config/settings_reader.h"

namespace fairshare {
namespace {

YamlKeys QueueKeys(bool is_root) {
  YamlKeys keys = SettingsKeys();
  keys.known.insert(keys.known.end(), {"name", "queues", "child_template"});
  if (is_root) keys.known.insert(keys.known.end(), {"resources", "routing"});
  return keys;
}

absl::StatusOr<std::string> ParseQueueName(const std::string& name) {
  RETURN_IF_ERROR(CheckName("the queue name", name));
  if (absl::StrContains(name, '.')) {
    return Invalid(
        Quoted(name),
        " has a dot, which separates the levels of a path; nest it under `queues` instead");
  }
  return Composed(name);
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
    DeclareModels(root, root.node());
    const std::optional<std::string> name = root["name"].Text();
    if (name && !absl::EqualsIgnoreCase(*name, "root")) {
      root["name"].Report("the top of the file is the queue \"root\"; list others under `queues`");
    }
    config_.root = ReadQueue(root, {.name = "root"}, 0);
    config_.file = std::filesystem::path(root.file()).filename();
    for (const YamlValue& item : root["routing"].Items())
      config_.routing.push_back(ReadRoutingRule(item));
    if (config_.routing.size() > limits::kRoutingRules)
      root["routing"].Report(
          absl::StrCat("there are more than the limit of ", limits::kRoutingRules, " rules"));
    return std::move(config_);
  }

 private:
  void Declare(const YamlValue& where, const std::string& name, Unit unit) {
    const int known = kinds_.size();
    where.Check(kinds_.Declare(name, unit).status());
    if (kinds_.size() > known) config_.kinds[name] = unit;
  }

  // A model such as gpu:H100 needs no declaring, as its name says what it is.
  void DeclareModels(const YamlValue& root, const YamlNode& node) {
    for (const YamlNode::Field& field : node.fields) {
      if (IsModelKind(field.key->text) && !kinds_.Find(field.key->text) &&
          kinds_.size() < limits::kResourceKinds)
        Declare(root, field.key->text, Unit::kCount);
      if (seen_.insert(field.value).second) DeclareModels(root, *field.value);
    }
    for (const YamlNode* const item : node.items) {
      if (seen_.insert(item).second) DeclareModels(root, *item);
    }
  }

  // `inherited` has the queue's name and what it takes from its parent.
  QueueSpec ReadQueue(const YamlValue& value, QueueSettings inherited, int depth) {
    value.CheckKeys(depth == 0 ? root_keys_ : queue_keys_);
    QueueSpec queue{.settings = std::move(inherited)};
    QueueSettings& settings = queue.settings;
    ReadSettings(value, kinds_, settings);
    if (const YamlValue created = value["child_template"]; created.present()) {
      created.CheckKeys(SettingsKeys());
      ReadSettings(created, kinds_, settings.child_template.emplace_back(settings.ForChild("")));
    }
    ReadChildren(value["queues"], queue, depth + 1);
    if (value["policy"].present() && settings.policy == Policy::kFifo && !queue.is_leaf()) {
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
        item["name"].Report(absl::StrCat(
            Quoted(name), " is also the name of the queue on line ", first->second,
            "; neither letter case nor the way that accents are encoded tells queues apart"));
      }
      parent.children.push_back(ReadQueue(item, parent.settings.ForChild(name), depth));
    }
  }

  const YamlKeys root_keys_ = QueueKeys(true);
  const YamlKeys queue_keys_ = QueueKeys(false);
  Config config_;
  KindTable kinds_;
  size_t queues_ = 1;
  absl::flat_hash_set<const YamlNode*> seen_;  // An alias may lead to one many times.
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
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  return ParseQueueFile(text, path);
}

absl::StatusOr<Config> ParseQueueFile(const std::string& text, const std::string& path) {
  absl::StatusOr<Config> config = ToConfig(YamlDocument::Parse(
      Printable(path), text, YamlDocument::Count::kOne, limits::kQueueFileValues));
  if (config.ok()) return config;
  const std::optional<Peer> peer = PeerOf(text);
  if (!peer) return config;
  return Invalid(Printable(path), " looks like ", FileOf(*peer),
                 ", not a queue file; convert it with `fairshare config import ", Printable(path),
                 "`");
}

Config DefaultConfig() {
  return {.root = {.settings = {.name = "root"}, .children = {{.settings = {.name = "default"}}}}};
}

}  // namespace fairshare
