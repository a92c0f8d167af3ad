// Typed reading of a YamlDocument. A value that is wrong is reported to the document and read as
// absent, so a reader needs no error handling of its own and finds every problem in one pass.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "config/yaml_document.h"
#include "resources/kind_table.h"
#include "scheduler/model/specs.h"

namespace fairshare {

struct YamlKeys {
  std::vector<std::string> known;
};

class YamlValue {
 public:
  explicit YamlValue(YamlDocument& document)
      : YamlValue(document, &document.root(), &document.root(), "") {}

  bool present() const { return node_ != nullptr; }
  bool is_map() const { return present() && node_->type == YamlNode::Type::kMap; }
  bool is_list() const { return present() && node_->type == YamlNode::Type::kList; }
  bool is_null() const { return !present() || node_->type == YamlNode::Type::kNull; }
  // Only if it is present.
  const YamlNode& node() const { return *node_; }
  // The key that it stands under.
  const std::string& key() const { return key_; }
  const std::string& file() const { return document_->name(); }
  int line() const { return position_->line; }

  void Report(absl::string_view message) const;
  // Reports the status, if it is a failure. Returns whether it was OK.
  bool Check(const absl::Status& status) const;

  // Of a map. Reports keys that are not known, with the nearest that is.
  void CheckKeys(const YamlKeys& keys) const;
  YamlValue operator[](absl::string_view key) const;
  // As [], but it is a problem if the key is missing.
  YamlValue Required(absl::string_view key) const;
  // A key with nothing after it gives an empty map or list.
  std::vector<YamlValue> Fields() const;
  std::vector<YamlValue> Items() const;

  std::optional<std::string> Text() const;
  std::optional<double> Number() const;
  std::optional<int64_t> Integer(int64_t least, int64_t most) const;
  std::optional<bool> Boolean() const;
  std::optional<absl::Duration> Duration() const;
  // The position in `choices` of the text, in any letter case.
  std::optional<size_t> Choice(const std::vector<std::string>& choices) const;
  // A list of texts, or one text alone.
  std::vector<std::string> Texts() const;
  Labels ToLabels() const;
  NamedAmounts Amounts(const KindTable& kinds) const;
  // The fields of a map whose keys are resource kinds.
  std::vector<std::pair<Kind, YamlValue>> ByKind(const KindTable& kinds) const;

  // The text, through a parser that returns absl::StatusOr.
  template <typename Parser>
  auto Parsed(const Parser& parse) const
      -> std::optional<typename std::invoke_result_t<Parser, std::string>::value_type> {
    const std::optional<std::string> text = Text();
    if (!text) return std::nullopt;
    auto result = parse(*text);
    if (!Check(result.status())) return std::nullopt;
    return *std::move(result);
  }

 private:
  YamlValue(YamlDocument& document, const YamlNode* node, const YamlNode* position, std::string key)
      : document_(&document), node_(node), position_(position), key_(std::move(key)) {}

  YamlValue Child(const YamlNode::Field& field) const;
  bool Expect(YamlNode::Type type) const;
  bool IsHalfOfANumber(const YamlNode::Field& field) const;

  YamlDocument* document_;
  const YamlNode* node_;      // Null if the key is missing.
  const YamlNode* position_;  // Where problems are reported.
  std::string key_;
};

}  // namespace fairshare
