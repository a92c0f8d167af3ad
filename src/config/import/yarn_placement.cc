#include "config/import/yarn_placement.h"

#include "absl/strings/match.h"
#include "base/limits.h"
#include "base/text.h"

namespace fairshare {
namespace {

YarnRule ReadYarnRule(XmlDocument& document, pugi::xml_node element, int depth) {
  using enum YarnRule::Type;
  // In the order of the types.
  const std::vector<std::string> names = {
      "specified",       "user",    "primaryGroup", "secondaryGroupExistingQueue",
      "nestedUserQueue", "default", "reject"};
  const std::string name = element.attribute("name").value();
  const auto known = std::ranges::find(names, name);
  if (known == names.end()) {
    document.Report(element, name.empty()
                                 ? "a placement rule needs a name, as in <rule name=\"specified\"/>"
                                 : "unknown rule " + Quoted(name) + Suggestion(name, names));
    return {};
  }
  YarnRule rule{
      .type = static_cast<YarnRule::Type>(known - names.begin()),
      .create = absl::EqualsIgnoreCase(element.attribute("create").as_string("true"), "true"),
      .queue = element.attribute("queue").value(),
      .line = document.LineOf(element)};
  if (!rule.queue.empty() && rule.type != kDefault)
    rule.notes.Add(rule.line, "YARN ignores the attribute queue of the rule ", name);
  const pugi::xml_node inner = element.child("rule");
  if (inner.empty()) {
    if (rule.type == kNestedUser)
      document.Report(element, "nestedUserQueue needs a <rule> inside it");
  } else if (depth == limits::kTreeDepth) {
    document.Report(inner, absl::StrCat("rules nest deeper than the limit of ", depth, " levels"));
  } else if (rule.type == kNestedUser || rule.type == kUser) {
    if (rule.type == kUser)
      rule.notes.Add(rule.line,
                     "read as nestedUserQueue, as by Hadoop 3.3; 3.2 ignores the inner rule");
    rule.type = kNestedUser;
    const YarnRule& parent = rule.inner.emplace_back(ReadYarnRule(document, inner, depth + 1));
    rule.notes.insert(rule.notes.end(), parent.notes.begin(), parent.notes.end());
    if (const pugi::xml_node second = inner.next_sibling("rule"))
      rule.notes.Add(document.LineOf(second), "only the first inner rule is used");
  } else {
    rule.notes.Add(document.LineOf(inner), "the rule inside ", name, " is left out");
  }
  return rule;
}

// Whether it settles every app, as Hadoop 3.2 or a later version judges it.
bool IsTerminal(const YarnRule& rule, bool later) {
  using enum YarnRule::Type;
  switch (rule.type) {
    case kUser:
    case kPrimaryGroup:
      return rule.create;
    case kDefault:
      return rule.create || !later;
    case kNestedUser:
      return later && rule.create && IsTerminal(rule.inner.front(), later);
    default:
      return rule.type == kReject;
  }
}

}  // namespace

std::vector<YarnRule> ReadYarnPlacement(XmlDocument& document, pugi::xml_node policy) {
  const std::vector<pugi::xml_node> elements = ChildElements(policy);
  if (elements.empty() || elements.size() > limits::kRoutingRules) {
    document.Report(policy,
                    absl::StrCat("it must have from 1 to ", limits::kRoutingRules, " rules"));
    return {};
  }
  std::vector<YarnRule> rules;
  rules.reserve(elements.size());
  for (const pugi::xml_node element : elements) rules.push_back(ReadYarnRule(document, element, 0));
  if (!document.status().ok()) return {};
  const auto first_terminal = [&](bool later) -> size_t {
    return std::ranges::find_if(rules,
                                [&](const YarnRule& rule) { return IsTerminal(rule, later); }) -
           rules.begin();
  };
  const size_t last = rules.size() - 1;
  if (first_terminal(false) == last || first_terminal(true) == last) return rules;
  if (first_terminal(false) < last) {
    document.Report(elements[first_terminal(false)],
                    "this rule settles every app, so those after it can never be reached");
  } else {
    document.Report(elements[last],
                    "an app could get past this last rule; end with the rule default or reject");
  }
  return rules;
}

}  // namespace fairshare
