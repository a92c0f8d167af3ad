// A YAML file as a plain tree with positions. Aliases and `<<` are resolved, and what yaml-cpp
// would let through in silence is refused: repeated keys, a second document, cycles and alias
// bombs.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/limits.h"

namespace fairshare {

struct YamlNode {
  enum class Type : uint8_t { kNull, kScalar, kList, kMap };
  struct Field {
    const YamlNode* key;  // A scalar.
    const YamlNode* value;
  };

  Type type = Type::kNull;
  int line = 1;
  int column = 1;
  std::string text;
  bool plain = true;  // Neither in quotes nor a block.
  std::vector<const YamlNode*> items;
  std::vector<Field> fields;
  size_t expanded_size = 1;  // Nodes below, counting each alias in full.
  int height = 0;
};

struct Problem {
  int line = 1;
  int column = 1;
  std::string message;

  auto operator<=>(const Problem&) const = default;
};

class YamlDocument {
 public:
  // With kAny, the root is a list of the file's documents.
  enum class Count : uint8_t { kOne, kAny };

  // `name` stands before every message.
  static absl::StatusOr<std::unique_ptr<YamlDocument>> Parse(
      std::string name, const std::string& text, Count count = Count::kOne,
      size_t most_values = limits::kYamlValues);
  static absl::StatusOr<std::unique_ptr<YamlDocument>> Read(const std::string& path);

  const std::string& name() const { return name_; }
  const YamlNode& root() const { return *root_; }

  // Problems are collected, so that one run reports them all.
  void Report(const YamlNode& at, std::string message);
  // A line for each problem, as "file:line:column: message".
  absl::Status status() const;

 private:
  class Builder;

  std::string name_;
  std::deque<YamlNode> nodes_;
  const YamlNode* root_ = nullptr;
  std::vector<Problem> problems_;
  size_t unlisted_problems_ = 0;
};

}  // namespace fairshare
