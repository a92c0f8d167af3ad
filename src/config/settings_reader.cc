#include "config/settings_reader.h"

#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/duration.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"
#include "scheduler/commands/checks.h"

namespace fairshare {
namespace {

absl::StatusOr<double> ParsePercent(absl::string_view text) {
  ASSIGN_OR_RETURN(const double percent, ParseNumber(absl::StripSuffix(text, "%")));
  if (percent < 0 || percent > 100) return Invalid(Quoted(text), " is not from 0% to 100%");
  return percent;
}

absl::StatusOr<double> ParseFraction(const std::string& text) {
  ASSIGN_OR_RETURN(double part, text.ends_with('%') ? ParsePercent(text) : ParseNumber(text));
  if (text.ends_with('%')) part /= 100;
  if (part < 0 || part > 1) return Invalid(Quoted(text), " is not from 0 to 1");
  return part;
}

absl::StatusOr<absl::Duration> ParseSpan(const std::string& text) {
  ASSIGN_OR_RETURN(const absl::Duration span, ParseDuration(text));
  if (span < absl::Seconds(1)) return Invalid(Quoted(text), " is shorter than a second");
  return span;
}

Bound ReadBound(const YamlValue& value, const KindTable& kinds) {
  Bound bound{.line = {value.line()}};
  for (const auto& [kind, field] : value.ByKind(kinds)) {
    const Unit unit = kinds.unit(kind);
    const bool is_percent = field.Text().value_or("").ends_with('%');
    const std::optional<double> amount = field.Parsed([&](const std::string& text) {
      return is_percent ? ParsePercent(text) : ParseAmount(text, unit);
    });
    if (amount) (is_percent ? bound.percents : bound.amounts)[kinds.name(kind)] = *amount;
  }
  return bound;
}

void CheckMinWithinMax(const YamlValue& where, const NamedAmounts& min, const NamedAmounts& max) {
  for (const auto& [kind, amount] : min) {
    const auto limit = max.find(kind);
    if (limit != max.end() && amount > limit->second)
      where.Report(absl::StrCat("the min of ", kind, " is above the queue's max"));
  }
}

std::optional<int64_t> ReadMaxApps(const YamlValue& value) {
  return value.Integer(0, limits::kLiveApps);
}

void ReadLimit(const YamlValue& item, const KindTable& kinds, std::vector<Limit>& all) {
  item.CheckKeys({.known = {"user", "group", "max", "max_apps"}});
  const bool for_group = item["group"].present();
  if (for_group == item["user"].present()) item.Report("give either `user` or `group`");
  if (item["max"].Fields().empty() && !item["max_apps"].present())
    item.Report("this limits nothing; give `max` or `max_apps`");
  const YamlValue who = item[for_group ? "group" : "user"];
  Limit limit{.holder = for_group ? Holder::kGroup : Holder::kUser,
              .name = who.Text().value_or("?"),
              .max = ReadBound(item["max"], kinds),
              .max_apps = ReadMaxApps(item["max_apps"]),
              .line = {item.line()}};
  who.Check(CheckName("the name", limit.name));
  const auto same = std::ranges::find_if(all, [&](const Limit& other) {
    return other.holder == limit.holder && other.name == limit.name;
  });
  if (same != all.end())
    who.Report(absl::StrCat(Quoted(limit.name), " already has a limit in this queue, on line ",
                            same->line.number));
  all.push_back(std::move(limit));
}

void ReadLimits(const YamlValue& queue, const KindTable& kinds, QueueSettings& settings) {
  std::vector<Limit>& all = settings.limits;
  for (const YamlValue& item : queue["limits"].Items()) {
    if (all.size() == limits::kLimitsPerQueue) {
      item.Report(absl::StrCat("there are more than the limit of ", limits::kLimitsPerQueue,
                               " in one queue"));
      break;
    }
    ReadLimit(item, kinds, all);
  }
  if (const auto max_apps = ReadMaxApps(queue["max_apps"])) {
    all.push_back(
        {.holder = Holder::kEveryone, .max_apps = max_apps, .line = {queue["max_apps"].line()}});
  }
  if (const Bound max = ReadBound(queue["max_per_app"], kinds); !max.empty())
    all.push_back({.holder = Holder::kApp, .max = max, .line = max.line});
  if (const auto part = queue["max_driver_share"].Parsed(ParseFraction)) {
    all.push_back({.holder = Holder::kDrivers,
                   .driver_share = *part,
                   .line = {queue["max_driver_share"].line()}});
  }
  settings.max_allocation = ReadBound(queue["max_allocation"], kinds);
  if (!settings.max_allocation.percents.empty())
    queue["max_allocation"].Report(
        "an allocation is on one node, so give amounts and not percentages");
}

void ReadRules(const YamlValue& queue, const KindTable& kinds, RequestRules& rules) {
  if (queue["default_resources"].present()) {
    rules.default_resources = queue["default_resources"].Amounts(kinds);
    std::erase_if(rules.default_resources, [](const auto& entry) { return entry.second == 0; });
    if (rules.default_resources.empty())
      queue["default_resources"].Report("give at least one amount above 0");
  }
  if (const auto most = queue["max_time_limit"].Parsed(ParseSpan)) rules.max_time_limit = most;
  if (const auto usual = queue["default_time_limit"].Parsed(ParseSpan)) {
    rules.default_time_limit = usual;
    if (rules.max_time_limit && usual > rules.max_time_limit)
      queue["default_time_limit"].Report("it is above the max_time_limit");
  }
  if (const auto most = queue["max_priority"].Integer(0, limits::kPriority))
    rules.max_priority = static_cast<int32_t>(*most);
}

// A child may switch off what it inherits.
absl::StatusOr<absl::Duration> ParseDelay(const std::string& text) {
  for (const char* const word : {"off", "never", "no", "false"}) {
    if (absl::EqualsIgnoreCase(text, word)) return absl::InfiniteDuration();
  }
  return ParseDuration(text);
}

void ReadContention(const YamlValue& queue, ContentionRules& rules) {
  rules.hold_after = queue["hold_after"].Parsed(ParseDelay).value_or(rules.hold_after);
  rules.hold_limit = queue["hold_limit"].Parsed(ParseSpan).value_or(rules.hold_limit);
  rules.preemptible = queue["preemptible"].Boolean().value_or(rules.preemptible);
  const YamlValue preemption = queue["preemption"];
  if (!preemption.is_map()) {
    if (!preemption.present()) return;
    if (preemption.Boolean().value_or(false))
      preemption.Report("say when, as in {share_after: 5m}");
    rules.min_after = rules.share_after = rules.priority_after = absl::InfiniteDuration();
    return;
  }
  preemption.CheckKeys({.known = {"min_after", "share_after", "priority_after", "threshold",
                                  "grace", "min_runtime"}});
  rules.min_after = preemption["min_after"].Parsed(ParseDelay).value_or(rules.min_after);
  rules.share_after = preemption["share_after"].Parsed(ParseDelay).value_or(rules.share_after);
  rules.priority_after =
      preemption["priority_after"].Parsed(ParseDelay).value_or(rules.priority_after);
  rules.threshold = preemption["threshold"].Parsed(ParseFraction).value_or(rules.threshold);
  rules.grace = preemption["grace"].Duration().value_or(rules.grace);
  rules.min_runtime = preemption["min_runtime"].Duration().value_or(rules.min_runtime);
}

std::optional<AccessList> ReadAccessList(const YamlValue& value) {
  if (!value.present()) return std::nullopt;
  value.CheckKeys({.known = {"users", "groups"}});
  return ReadNames(value);
}

}  // namespace

YamlKeys SettingsKeys() {
  return {.known = {"policy",
                    "share_by",
                    "weight",
                    "min",
                    "max",
                    "history",
                    "limits",
                    "max_apps",
                    "max_per_app",
                    "max_allocation",
                    "max_driver_share",
                    "default_resources",
                    "default_time_limit",
                    "max_time_limit",
                    "max_priority",
                    "submit",
                    "admin",
                    "preemption",
                    "preemptible",
                    "hold_after",
                    "hold_limit"}};
}

AccessList ReadNames(const YamlValue& value) {
  AccessList list{.users = value["users"].Texts(), .groups = value["groups"].Texts()};
  for (const auto* const names : {&list.users, &list.groups}) {
    for (const std::string& name : *names) {
      value.Check(CheckName("a name", name));
      if (name.find(',') != std::string::npos)
        value.Report(Quoted(name) + " has a comma; write a list as [ana, ben]");
    }
  }
  return list;
}

void ReadSettings(const YamlValue& queue, const KindTable& kinds, QueueSettings& settings) {
  if (const auto policy = queue["policy"].Choice(
          std::vector<std::string>(kPolicyNames.begin(), kPolicyNames.end())))
    settings.policy = static_cast<Policy>(*policy);
  if (const auto share_by = queue["share_by"].Choice({kShareByNames.begin(), kShareByNames.end()}))
    settings.share_by = static_cast<ShareBy>(*share_by);
  const std::optional<double> weight = queue["weight"].Number();
  if (weight && queue["weight"].Check(CheckWeight(*weight))) settings.weight = std::abs(*weight);
  settings.min = ReadBound(queue["min"], kinds);
  settings.max = ReadBound(queue["max"], kinds);
  CheckMinWithinMax(queue["min"], settings.min.amounts, settings.max.amounts);
  CheckMinWithinMax(queue["min"], settings.min.percents, settings.max.percents);
  if (const YamlValue history = queue["history"]; history.is_map()) {
    history.CheckKeys({.known = {"half_life"}});
    settings.half_life = history.Required("half_life").Parsed(ParseSpan);
  } else if (history.present()) {
    if (history.Boolean().value_or(false))
      history.Report("give a half-life, as in {half_life: 7d}");
    settings.half_life.reset();
  }
  ReadRules(queue, kinds, settings.rules);
  ReadContention(queue, settings.contention);
  ReadLimits(queue, kinds, settings);
  settings.submit = ReadAccessList(queue["submit"]);
  settings.admin = ReadAccessList(queue["admin"]).value_or(AccessList());
}

}  // namespace fairshare
