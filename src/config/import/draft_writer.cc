#include "config/import/draft_writer.h"

#include <yaml-cpp/emitter.h>

#include <charconv>
#include <cmath>
#include <filesystem>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "config/routing_reader.h"
#include "re2/re2.h"
#include "resources/kind_table.h"

namespace fairshare {
namespace {

constexpr size_t kCommentWidth = 100;

// Each is "key: value".
using YamlPairs = std::vector<std::string>;

std::string FlowMap(const YamlPairs& pairs) { return "{" + absl::StrJoin(pairs, ", ") + "}"; }
std::string FlowList(const std::vector<std::string>& items) {
  return "[" + absl::StrJoin(items, ", ") + "]";
}

// In quotes unless every YAML reader would take it as this text.
std::string YamlText(const std::string& text) {
  static const RE2 kBare(R"([A-Za-z_][\w./-]*)");
  static const RE2 kKeyword("(?i)null|true|false|yes|no|on|off|y|n");
  if (RE2::FullMatch(text, kBare) && !RE2::FullMatch(text, kKeyword)) return text;
  YAML::Emitter emitter;
  emitter << YAML::DoubleQuoted << text;
  return emitter.c_str();
}

// The shortest that reads back as the same number.
std::string ExactNumber(double number) {
  std::array<char, 400> digits{};
  return {digits.data(),
          std::to_chars(digits.begin(), digits.end(), number, std::chars_format::fixed).ptr};
}

std::string ExactSize(double bytes) {
  if (bytes == 0) return "0";
  double best_unit = 1;
  std::string suffix = "B";
  for (const double base : {1000, 1024}) {
    double unit = 1;
    for (const char prefix : absl::string_view("KMGTPE")) {
      unit *= base;
      if (unit < best_unit || std::fmod(bytes, unit) != 0) continue;
      best_unit = unit;
      suffix = std::string(1, prefix) + (base == 1024 ? "i" : "");
    }
  }
  return ExactNumber(bytes / best_unit) + suffix;
}

std::string ExactDelay(absl::Duration delay) {
  if (delay == absl::InfiniteDuration()) return "off";
  const double seconds = absl::ToDoubleSeconds(delay);
  if (seconds >= 7200 && std::fmod(seconds, 3600) == 0) return ExactNumber(seconds / 3600) + "h";
  if (seconds > 60 && std::fmod(seconds, 60) == 0) return ExactNumber(seconds / 60) + "m";
  return ExactNumber(seconds) + "s";
}

YamlPairs NamePairs(const AccessList& list) {
  YamlPairs pairs;
  for (auto [key, names] : {std::pair("users: ", list.users), std::pair("groups: ", list.groups)}) {
    std::ranges::transform(names, names.begin(), YamlText);
    if (!names.empty()) pairs.push_back(key + FlowList(names));
  }
  return pairs;
}

std::string AccessText(const AccessList& list) {
  return list == AccessList() ? "{users: []}" : FlowMap(NamePairs(list));
}

void AddConditions(const RoutingRule& rule, bool negated, YamlPairs& pairs) {
  std::vector<std::string> items;
  for (const RuleCondition& condition : rule.conditions) {
    if (condition.negated != negated) continue;
    YamlPairs parts = NamePairs(condition.names);
    for (const auto& [key, pattern] : kPatternKeys) {
      const std::string& text = (condition.*pattern).text;
      if (!text.empty()) parts.push_back(absl::StrCat(key, ": ", YamlText(text)));
    }
    items.push_back(FlowMap(parts));
  }
  if (items.empty()) return;
  pairs.push_back((negated ? "unless: " : "if: ") +
                  (items.size() == 1 ? items[0] : FlowList(items)));
}

std::string RuleText(const RoutingRule& rule) {
  YamlPairs pairs = {rule.reject ? "reject: true" : "to: " + YamlText(rule.to)};
  if (rule.create) pairs.emplace_back("create: true");
  if (rule.create_levels) pairs.push_back(absl::StrCat("create_levels: ", *rule.create_levels));
  if (rule.declared_only) pairs.emplace_back("declared_only: true");
  if (rule.or_next) pairs.emplace_back("or_next: true");
  std::vector<std::string> misses;
  misses.reserve(rule.refuse_if.size());
  for (const RoutingMiss miss : rule.refuse_if)
    misses.emplace_back(kRoutingMissNames[static_cast<size_t>(miss)]);
  if (!misses.empty()) pairs.push_back("refuse_if: " + FlowList(misses));
  AddConditions(rule, /*negated=*/false, pairs);
  AddConditions(rule, /*negated=*/true, pairs);
  return FlowMap(pairs);
}

void AddContention(const ContentionRules& own, const ContentionRules& above, YamlPairs& pairs) {
  YamlPairs parts;
  if (own.min_after != above.min_after) parts.push_back("min_after: " + ExactDelay(own.min_after));
  if (own.share_after != above.share_after)
    parts.push_back("share_after: " + ExactDelay(own.share_after));
  if (own.threshold != above.threshold) parts.push_back("threshold: " + ExactNumber(own.threshold));
  if (own.grace != above.grace) parts.push_back("grace: " + ExactDelay(own.grace));
  if (!parts.empty()) pairs.push_back("preemption: " + FlowMap(parts));
  if (own.preemptible != above.preemptible)
    pairs.emplace_back(own.preemptible ? "preemptible: true" : "preemptible: false");
}

void AddTimeLimits(const RequestRules& own, const RequestRules& above, YamlPairs& pairs) {
  if (own.max_time_limit && own.max_time_limit != above.max_time_limit)
    pairs.push_back("max_time_limit: " + ExactDelay(*own.max_time_limit));
  if (own.default_time_limit && own.default_time_limit != above.default_time_limit)
    pairs.push_back("default_time_limit: " + ExactDelay(*own.default_time_limit));
}

class DraftWriter {
 public:
  DraftWriter(const Draft& draft, std::string source) : draft_(draft), source_(std::move(source)) {}

  Imported Write(const std::string& format) && {
    Comment("", absl::StrCat("Imported from ", format, "; line numbers are those of ",
                             std::filesystem::path(source_).filename().string(), "."));
    WriteNotes(draft_.notes, "", "");
    WriteNotes(draft_.root.notes, "root: ", "");
    YamlPairs kinds;
    for (const auto& [kind, unit] : draft_.kinds)
      kinds.push_back(YamlText(kind) + (unit == Unit::kBytes ? ": bytes" : ": count"));
    if (!kinds.empty()) Line("", "resources: " + FlowMap(kinds));
    WriteSettings(draft_.root, {}, "");
    Line("", "routing:");
    for (const DraftRule& rule : draft_.routing) {
      WriteNotes(rule.notes, "", "  ");
      Line("  - ", RuleText(rule.rule));
    }
    WriteChildren(draft_.root, "root", "");
    Imported imported{.queue_file = std::move(text_)};
    std::ranges::stable_sort(warnings_, {}, &ImportNote::line);
    for (const auto& [line, text] : warnings_) {
      imported.warnings.push_back(
          absl::StrCat(source_, line > 0 ? absl::StrCat(":", line) : "", ": ", text));
    }
    return imported;
  }

 private:
  void Line(const std::string& indent, const std::string& text) {
    absl::StrAppend(&text_, indent, text, "\n");
  }

  void Comment(const std::string& indent, const std::string& text) {
    std::string line = "#";
    for (const absl::string_view word : absl::StrSplit(text, ' ')) {
      if (line.size() > 3 && indent.size() + line.size() + word.size() >= kCommentWidth)
        Line(indent, std::exchange(line, "#  "));
      absl::StrAppend(&line, " ", word);
    }
    Line(indent, line);
  }

  void WriteNotes(ImportNotes notes, const std::string& subject, const std::string& indent) {
    std::ranges::stable_sort(notes, {}, &ImportNote::line);
    for (const ImportNote& note : notes) {
      const std::string text = Printable(note.text);
      Comment(indent, (note.line > 0 ? absl::StrCat("line ", note.line, ": ") : "") + text);
      warnings_.push_back({note.line, subject + text});
    }
  }

  void AddBound(const char* key, const Bound& bound, YamlPairs& pairs) const {
    YamlPairs parts;
    for (const auto& [kind, amount] : bound.amounts) {
      const auto declared = draft_.kinds.find(kind);
      const Unit unit =
          declared != draft_.kinds.end() ? declared->second : built_in_.unit(*built_in_.Find(kind));
      parts.push_back(YamlText(kind) + ": " +
                      (unit == Unit::kBytes ? ExactSize(amount) : ExactNumber(amount)));
    }
    for (const auto& [kind, percent] : bound.percents)
      parts.push_back(YamlText(kind) + ": " + ExactNumber(percent) + "%");
    if (!parts.empty()) pairs.push_back(absl::StrCat(key, ": ", FlowMap(parts)));
  }

  // All but the limits on users and groups.
  YamlPairs Pairs(const QueueSettings& own, const QueueSettings& above) const {
    YamlPairs pairs;
    if (own.weight != 1) pairs.push_back("weight: " + ExactNumber(own.weight));
    if (own.share_by != above.share_by)
      pairs.push_back(absl::StrCat("share_by: ", kShareByNames[static_cast<size_t>(own.share_by)]));
    if (own.policy != above.policy)
      pairs.push_back(absl::StrCat("policy: ", PolicyName(own.policy)));
    AddBound("min", own.min, pairs);
    AddBound("max", own.max, pairs);
    AddBound("max_allocation", own.max_allocation, pairs);
    if (own.half_life && own.half_life != above.half_life)
      pairs.push_back("history: " + FlowMap({"half_life: " + ExactDelay(*own.half_life)}));
    if (own.rules.default_resources != above.rules.default_resources)
      AddBound("default_resources", {.amounts = own.rules.default_resources}, pairs);
    AddTimeLimits(own.rules, above.rules, pairs);
    for (const Limit& limit : own.limits) {
      if (limit.holder == Holder::kEveryone)
        pairs.push_back(absl::StrCat("max_apps: ", *limit.max_apps));
      if (limit.holder == Holder::kApp) AddBound("max_per_app", limit.max, pairs);
      if (limit.holder == Holder::kDrivers)
        pairs.push_back("max_driver_share: " + ExactNumber(limit.driver_share));
    }
    AddContention(own.contention, above.contention, pairs);
    if (own.submit) pairs.push_back("submit: " + AccessText(*own.submit));
    if (own.admin != AccessList()) pairs.push_back("admin: " + AccessText(own.admin));
    return pairs;
  }

  void WriteSettings(const DraftQueue& queue, const QueueSettings& above,
                     const std::string& indent) {
    for (const std::string& pair : Pairs(queue.settings, above)) Line(indent, pair);
    bool has_limits = false;
    for (const Limit& limit : queue.settings.limits) {
      if (limit.holder != Holder::kUser && limit.holder != Holder::kGroup) continue;
      if (!std::exchange(has_limits, true)) Line(indent, "limits:");
      YamlPairs pairs = {(limit.holder == Holder::kUser ? "user: " : "group: ") +
                         YamlText(limit.name)};
      AddBound("max", limit.max, pairs);
      if (limit.max_apps) pairs.push_back(absl::StrCat("max_apps: ", *limit.max_apps));
      Line(indent, "  - " + FlowMap(pairs));
    }
    if (queue.child_template)
      Line(indent, "child_template: " + FlowMap(Pairs(*queue.child_template, queue.settings)));
  }

  void WriteChildren(const DraftQueue& parent, const std::string& path, const std::string& indent) {
    if (!parent.children.empty()) Line(indent, "queues:");
    const std::string inner = indent + "    ";
    for (const DraftQueue& child : parent.children) {
      const std::string child_path = absl::StrCat(path, ".", child.settings.name);
      Line(indent, "  - name: " + YamlText(child.settings.name));
      WriteNotes(child.notes, child_path + ": ", inner);
      WriteSettings(child, parent.settings, inner);
      WriteChildren(child, child_path, inner);
    }
  }

  const Draft& draft_;
  const std::string source_;
  const KindTable built_in_;
  std::string text_;
  std::vector<ImportNote> warnings_;
};

}  // namespace

Imported WriteDraft(const Draft& draft, const std::string& source, const std::string& format) {
  return DraftWriter(draft, source).Write(format);
}

}  // namespace fairshare
