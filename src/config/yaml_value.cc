#include "config/yaml_value.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/duration.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {

using Type = YamlNode::Type;

void YamlValue::Report(absl::string_view message) const {
  document_->Report(
      *position_, key_.empty()
                      ? std::string(message)
                      : absl::StrCat(Printable(key_.substr(0, limits::kNameBytes)), ": ", message));
}

bool YamlValue::Check(const absl::Status& status) const {
  if (!status.ok()) Report(status.message());
  return status.ok();
}

bool YamlValue::Expect(Type type) const {
  if (!present()) return false;
  if (node_->type == type) return true;
  if (node_->type == Type::kNull) {
    if (type == Type::kScalar) Report("it has no value");
  } else if (type == Type::kScalar) {
    Report("expected one value, not a list or map");
  } else {
    Report(type == Type::kMap ? "expected keys and values, as in {key: value}"
                              : "expected a list, with \"- \" before each item");
  }
  return false;
}

YamlValue YamlValue::Child(const YamlNode::Field& field) const {
  // yaml-cpp places an empty value at whatever comes next.
  const bool empty = field.value->type == Type::kNull;
  return {*document_, field.value, empty ? field.key : field.value, field.key->text};
}

// Inside braces, "cpu: 0,5" is the field "cpu: 0" and then a key "5".
bool YamlValue::IsHalfOfANumber(const YamlNode::Field& field) const {
  const std::string& key = field.key->text;
  if (field.value->type != Type::kNull || key.empty() || !absl::ascii_isdigit(key.front()))
    return false;
  document_->Report(*field.key, absl::StrCat("a comma splits a number before ", Quoted(key),
                                             "; write decimals as 0.5 and thousands as 1000"));
  return true;
}

void YamlValue::CheckKeys(const YamlKeys& keys) const {
  if (!Expect(Type::kMap)) return;
  for (const YamlNode::Field& field : node_->fields) {
    const std::string& key = field.key->text;
    if (std::ranges::count(keys.known, key) > 0 || IsHalfOfANumber(field)) continue;
    document_->Report(*field.key,
                      absl::StrCat("unknown key ", Quoted(key), Suggestion(key, keys.known)));
  }
}

YamlValue YamlValue::operator[](absl::string_view key) const {
  if (is_map()) {
    for (const YamlNode::Field& field : node_->fields) {
      if (field.key->text == key) return Child(field);
    }
  }
  return {*document_, nullptr, position_, std::string(key)};
}

YamlValue YamlValue::Required(absl::string_view key) const {
  YamlValue value = (*this)[key];
  if (!value.present() && present() && (is_map() || node_->type == Type::kNull)) {
    Report(absl::StrCat("the key ", Quoted(key), " is missing"));
  }
  return value;
}

std::vector<YamlValue> YamlValue::Fields() const {
  std::vector<YamlValue> fields;
  if (!Expect(Type::kMap)) return fields;
  for (const YamlNode::Field& field : node_->fields) {
    if (!IsHalfOfANumber(field)) fields.push_back(Child(field));
  }
  return fields;
}

std::vector<YamlValue> YamlValue::Items() const {
  std::vector<YamlValue> items;
  if (!Expect(Type::kList)) return items;
  for (const YamlNode* const item : node_->items) items.push_back({*document_, item, item, key_});
  return items;
}

std::optional<std::string> YamlValue::Text() const {
  if (!Expect(Type::kScalar)) return std::nullopt;
  if (!std::ranges::all_of(node_->text, absl::ascii_isascii) && !IsUtf8(node_->text)) {
    Report(Quoted(node_->text) + " is not UTF-8; save the file in that encoding");
    return std::nullopt;
  }
  return std::string(absl::StripAsciiWhitespace(node_->text));
}

std::optional<double> YamlValue::Number() const { return Parsed(ParseNumber); }

std::optional<int64_t> YamlValue::Integer(int64_t least, int64_t most) const {
  return Parsed([&](const std::string& text) { return ParseInteger(text, least, most); });
}

std::optional<bool> YamlValue::Boolean() const {
  const std::optional<size_t> choice = Choice({"false", "true", "no", "yes", "off", "on"});
  if (!choice) return std::nullopt;
  return *choice % 2 == 1;
}

std::optional<absl::Duration> YamlValue::Duration() const { return Parsed(ParseDuration); }

std::optional<size_t> YamlValue::Choice(const std::vector<std::string>& choices) const {
  return Parsed([&](const std::string& text) -> absl::StatusOr<size_t> {
    for (size_t i = 0; i < choices.size(); ++i) {
      if (absl::EqualsIgnoreCase(text, choices[i])) return i;
    }
    return Invalid(Quoted(text), " is not one of ", absl::StrJoin(choices, ", "));
  });
}

std::vector<std::string> YamlValue::Texts() const {
  std::vector<std::string> texts;
  for (const YamlValue& item : is_list() ? Items() : std::vector{*this}) {
    if (std::optional<std::string> text = item.Text()) texts.push_back(*std::move(text));
  }
  return texts;
}

Labels YamlValue::ToLabels() const {
  Labels labels;
  for (const YamlValue& field : Fields()) labels[field.key()] = field.Text().value_or("");
  return labels;
}

std::vector<std::pair<Kind, YamlValue>> YamlValue::ByKind(const KindTable& kinds) const {
  std::vector<std::pair<Kind, YamlValue>> fields;
  KindSet seen;
  for (const YamlValue& field : Fields()) {
    const absl::StatusOr<Kind> kind = kinds.Require(field.key());
    if (!kind.ok()) {
      const auto named = std::ranges::find(node_->fields, field.node_, &YamlNode::Field::value);
      document_->Report(*named->key, std::string(kind.status().message()));
    } else if (seen.Has(*kind)) {
      field.Report("the kind is given twice");
    } else {
      seen.Add(*kind);
      fields.emplace_back(*kind, field);
    }
  }
  return fields;
}

NamedAmounts YamlValue::Amounts(const KindTable& kinds) const {
  NamedAmounts amounts;
  for (const auto& [kind, field] : ByKind(kinds)) {
    const Unit unit = kinds.unit(kind);
    // A wrong amount stands as 1, so that it is not also reported as asking for nothing.
    amounts[kinds.name(kind)] =
        field.Parsed([&](const std::string& text) { return ParseAmount(text, unit); }).value_or(1);
  }
  return amounts;
}

}  // namespace fairshare
