#include "config/routing_reader.h"

#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"
#include "config/settings_reader.h"
#include "re2/re2.h"

namespace fairshare {
namespace {

// A file may have thousands of patterns.
constexpr int64_t kPatternMemory = 256 << 10;

std::vector<YamlValue> OneOrMany(const YamlValue& value) {
  return value.is_list() || !value.present() ? value.Items() : std::vector{value};
}

RuleCondition ReadCondition(const YamlValue& value) {
  value.CheckKeys({.known = {"users", "groups", "user_like", "group_like", "requested_like"}});
  RuleCondition condition{.negated = value.key() == "unless", .names = ReadNames(value)};
  for (const auto& [key, pattern] : kPatternKeys)
    condition.*pattern = value[key].Parsed(ParsePattern).value_or(Pattern());
  return condition;
}

}  // namespace

absl::StatusOr<std::string> ParseTarget(const std::string& text) {
  RETURN_IF_ERROR(CheckName("the path", text));
  static const RE2 kForm(R"(([^{}]|\{(requested|user|(first_|other_)?group|label:[^{}]+)\})+)");
  if (RE2::FullMatch(text, kForm)) return text;
  return Invalid(Quoted(text),
                 " may have only {requested}, {user}, {group}, {first_group}, {other_group} and "
                 "{label:NAME} in braces");
}

absl::StatusOr<Pattern> ParsePattern(const std::string& text) {
  if (text.empty()) return Invalid("the regular expression is empty");
  RE2::Options options(RE2::Quiet);
  options.set_max_mem(kPatternMemory);
  auto compiled = std::make_shared<const RE2>(text, options);
  if (!compiled->ok())
    return Invalid(Quoted(text), " is not a regular expression: ", Quoted(compiled->error()));
  return Pattern{text, std::move(compiled)};
}

RoutingRule ReadRoutingRule(const YamlValue& item) {
  item.CheckKeys({.known = {"to", "create", "create_levels", "declared_only", "if", "unless",
                            "or_next", "refuse_if", "reject"}});
  if (item["to"].is_map())
    item["to"].Report("put a path that starts with a brace in quotes, as in \"{user}\"");
  RoutingRule rule{.to = item["to"].is_map() ? "?" : item["to"].Parsed(ParseTarget).value_or(""),
                   .create = item["create"].Boolean().value_or(false),
                   .create_levels = item["create_levels"].Integer(1, limits::kTreeDepth),
                   .declared_only = item["declared_only"].Boolean().value_or(false),
                   .or_next = item["or_next"].Boolean().value_or(false),
                   .reject = item["reject"].Boolean().value_or(false),
                   .line = {item.line()}};
  for (const YamlValue& value : OneOrMany(item["refuse_if"])) {
    if (const auto miss = value.Choice({kRoutingMissNames.begin(), kRoutingMissNames.end()}))
      rule.refuse_if.push_back(static_cast<RoutingMiss>(*miss));
  }
  for (const char* const key : {"if", "unless"}) {
    for (const YamlValue& value : OneOrMany(item[key]))
      rule.conditions.push_back(ReadCondition(value));
  }
  if (rule.reject == item["to"].present()) item.Report("give either `to` or `reject: true`");
  if (rule.create_levels && !rule.create) item["create_levels"].Report("it needs `create: true`");
  return rule;
}

}  // namespace fairshare
