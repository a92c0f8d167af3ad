// Reads queues.yaml as strictly as YuniKorn's YAML library does.
#include <cmath>
#include <limits>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"
#include "config/import/yunikorn.h"
#include "re2/re2.h"

namespace fairshare {
namespace {

// Not trimmed, and empty if there is none.
std::string GoString(const YamlValue& value) {
  return value.is_null() || !value.Text() ? "" : value.node().text;
}

std::vector<YamlValue> GoItems(const YamlValue& list) {
  std::vector<YamlValue> items = list.Items();
  std::erase_if(items, [](const YamlValue& item) { return item.is_null(); });
  return items;
}

std::vector<std::string> GoStrings(const YamlValue& list) {
  std::vector<std::string> texts;
  for (const YamlValue& item : GoItems(list)) texts.push_back(GoString(item));
  return texts;
}

bool GoBool(const YamlValue& value, bool otherwise = false) {
  if (value.is_null()) return otherwise;
  const std::string text = absl::AsciiStrToLower(GoString(value));
  if (text == "y" || text == "n") return text == "y";
  if (!value.node().plain && (text == "true" || text == "false"))
    value.Report("YuniKorn takes true and false only without quotes");
  return value.Boolean().value_or(otherwise);
}

uint64_t GoCount(const YamlValue& value) {
  if (value.is_null()) return 0;
  const std::string text = absl::StrReplaceAll(GoString(value), {{"_", ""}, {"0o", "0"}});
  static const RE2 kWhole(R"(\+?(\w+))");
  uint64_t count = 0;
  double number = 0;
  if (value.node().plain) {
    if (RE2::FullMatch(text, kWhole, RE2::CRadix(&count))) return count;
    if (absl::SimpleAtod(text, &number) && number >= 0 && number < 0x1p64)
      return static_cast<uint64_t>(number);
  }
  value.Report("it must be a whole number from 0 up, without quotes");
  return 0;
}

absl::StatusOr<int64_t> ParseYunikornQuantity(const std::string& text, bool is_vcore) {
  static const RE2 kForm(R"((\d+)\s*(m|k|Ki|[MGTPE]i?|))");
  std::string digits;
  std::string suffix;
  if (!RE2::FullMatch(text, kForm, &digits, &suffix) || (suffix == "m" && !is_vcore)) {
    return Invalid(Quoted(text), " is not a whole number with a suffix such as k, M, G, Ki or Gi",
                   is_vcore ? ", or m" : "");
  }
  int64_t amount = 0;
  bool overflows = !absl::SimpleAtoi(digits, &amount);
  if (suffix != "m") {
    const size_t powers =
        suffix.empty() ? 0 : absl::string_view("KMGTPE").find(absl::ascii_toupper(suffix[0])) + 1;
    for (size_t i = 0; i < powers; ++i)
      overflows |= __builtin_mul_overflow(amount, suffix.ends_with('i') ? 1024 : 1000, &amount);
    overflows |= __builtin_mul_overflow(amount, is_vcore ? 1000 : 1, &amount);
  }
  if (overflows) return Invalid(Quoted(text), " does not fit in 64 bits");
  return amount;
}

YunikornAmounts ReadYunikornAmounts(const YamlValue& map) {
  YunikornAmounts amounts;
  for (const YamlValue& field : map.Fields()) {
    const auto parse = [&](const std::string& text) {
      return ParseYunikornQuantity(text, field.key() == "vcore");
    };
    if (const std::optional<int64_t> amount = field.Parsed(parse)) amounts[field.key()] = *amount;
  }
  return amounts;
}

YunikornSettings ReadYunikornSettings(const YamlValue& value) {
  value["resources"].CheckKeys({.known = {"guaranteed", "max"}});
  YunikornSettings settings{.source = value,
                            .guaranteed = ReadYunikornAmounts(value["resources"]["guaranteed"]),
                            .max = ReadYunikornAmounts(value["resources"]["max"]),
                            .max_apps = GoCount(value["maxapplications"])};
  for (const YamlValue& field : value["properties"].Fields())
    settings.properties[field.key()] = {GoString(field), field.line()};
  return settings;
}

std::vector<YunikornLimit> ReadYunikornLimits(const YamlValue& list) {
  std::vector<YunikornLimit> all;
  for (const YamlValue& item : GoItems(list)) {
    item.CheckKeys({.known = {"limit", "users", "groups", "maxresources", "maxapplications"}});
    GoString(item["limit"]);
    all.push_back({.source = item,
                   .users = GoStrings(item["users"]),
                   .groups = GoStrings(item["groups"]),
                   .max = ReadYunikornAmounts(item["maxresources"]),
                   .max_apps = GoCount(item["maxapplications"])});
  }
  return all;
}

// `queues` counts them all.
YunikornQueue ReadYunikornQueue(const YamlValue& value, int depth, size_t& queues) {
  value.CheckKeys({.known = {"name", "parent", "queues", "resources", "maxapplications",
                             "submitacl", "adminacl", "properties", "childtemplate", "limits"}});
  YunikornQueue queue{.name = GoString(value["name"]),
                      .marked_parent = GoBool(value["parent"]),
                      .settings = ReadYunikornSettings(value),
                      .submit = {GoString(value["submitacl"]), value["submitacl"].line()},
                      .admin = {GoString(value["adminacl"]), value["adminacl"].line()},
                      .limits = ReadYunikornLimits(value["limits"])};
  value["childtemplate"].CheckKeys({.known = {"maxapplications", "properties", "resources"}});
  YunikornSettings created = ReadYunikornSettings(value["childtemplate"]);
  if (created.max_apps > 0 || !created.guaranteed.empty() || !created.max.empty() ||
      !created.properties.empty())
    queue.child_template = std::move(created);
  if (depth > limits::kTreeDepth) {
    value.Report(absl::StrCat("the tree is deeper than the limit of ", limits::kTreeDepth,
                              " levels below the root"));
  } else if (++queues == limits::kQueues + 1) {
    value.Report(absl::StrCat("there are more than the limit of ", limits::kQueues, " queues"));
  }
  for (const YamlValue& item : GoItems(value["queues"])) {
    if (depth > limits::kTreeDepth || queues > limits::kQueues) break;
    queue.children.push_back(ReadYunikornQueue(item, depth + 1, queues));
  }
  return queue;
}

YunikornRule ReadYunikornRule(const YamlValue& value) {
  value.CheckKeys({.known = {"name", "value", "create", "filter", "parent"}});
  const YamlValue filter = value["filter"];
  filter.CheckKeys({.known = {"type", "users", "groups"}});
  YunikornRule rule{.source = value,
                    .name = absl::AsciiStrToLower(GoString(value["name"])),
                    .value = GoString(value["value"]),
                    .create = GoBool(value["create"]),
                    .filter_type = GoString(filter["type"]),
                    .users = GoStrings(filter["users"]),
                    .groups = GoStrings(filter["groups"])};
  if (!value["parent"].is_null()) rule.parent.push_back(ReadYunikornRule(value["parent"]));
  return rule;
}

YunikornQueue ReadYunikornRoot(const YamlValue& partition) {
  const YamlValue list = partition["queues"];
  if (list.is_null()) partition.Report("a partition needs `queues`");
  const std::vector<YamlValue> tops = GoItems(list);
  size_t queues = 0;
  YunikornQueue root{.name = "root", .settings = {.source = list}};
  if (tops.size() == 1 && absl::EqualsIgnoreCase(GoString(tops[0]["name"]), "root")) {
    root = ReadYunikornQueue(tops[0], 0, queues);
  } else {
    for (const YamlValue& top : tops) root.children.push_back(ReadYunikornQueue(top, 1, queues));
  }
  root.marked_parent = true;
  const std::vector<YunikornLimit> limits = ReadYunikornLimits(partition["limits"]);
  const auto same = [](const YunikornLimit& a, const YunikornLimit& b) {
    return std::tie(a.users, a.groups, a.max, a.max_apps) ==
               std::tie(b.users, b.groups, b.max, b.max_apps) &&
           GoString(a.source["limit"]) == GoString(b.source["limit"]);
  };
  if (root.limits.empty()) root.limits = limits;
  if (!limits.empty() && !std::ranges::equal(limits, root.limits, same))
    partition["limits"].Report("the partition's must be the same as the root queue's");
  return root;
}

void CheckNodeSorting(const YamlValue& policy) {
  policy.CheckKeys({.known = {"type", "resourceweights"}});
  const std::string type = GoString(policy["type"]);
  if (!type.empty() && type != "fair" && type != "binpacking")
    policy["type"].Report(Quoted(type) + " is not fair or binpacking");
  for (const YamlValue& weight : policy["resourceweights"].Fields()) {
    if (!weight.is_null() && weight.Number().value_or(0) < 0)
      weight.Report("a weight cannot be negative");
  }
}

}  // namespace

std::vector<YunikornPartition> ReadYunikornPartitions(const YamlValue& top) {
  top.CheckKeys({.known = {"partitions", "checksum"}});
  std::vector<YunikornPartition> partitions;
  std::set<std::string> names;
  for (const YamlValue& value : GoItems(top["partitions"])) {
    value.CheckKeys({.known = {"name", "queues", "placementrules", "limits", "nodesortpolicy",
                               "preemption", "usergroupresolver"}});
    value["preemption"].CheckKeys({.known = {"enabled", "quotapreemptionenabled"}});
    GoBool(value["preemption"]["quotapreemptionenabled"]);
    value["usergroupresolver"].CheckKeys({.known = {"type"}});
    CheckNodeSorting(value["nodesortpolicy"]);
    YunikornPartition partition{.source = value,
                                .name = absl::AsciiStrToLower(GoString(value["name"])),
                                .root = ReadYunikornRoot(value),
                                .preemption = GoBool(value["preemption"]["enabled"], true)};
    if (partition.name.empty()) partition.name = "default";
    if (!names.insert(partition.name).second)
      value.Report("there is already a partition " + Quoted(partition.name));
    for (const YamlValue& rule : GoItems(value["placementrules"]))
      partition.rules.push_back(ReadYunikornRule(rule));
    partitions.push_back(std::move(partition));
  }
  return partitions;
}

}  // namespace fairshare
