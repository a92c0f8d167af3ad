#include "config/yaml_document.h"

#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <sstream>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {
namespace {

constexpr size_t kMostProblems = 200;
// Aliases may add this many nodes to what the file spells out.
constexpr size_t kMostAliasedNodes = 5'000'000;
constexpr int kMostLevels = 200;

// yaml-cpp says what it saw, but not which invisible or pasted character is behind it.
std::string LikelyCause(const std::string& text) {
  const auto has = [&](const char* part) { return text.find(part) != std::string::npos; };
  if (has("\r") && !has("\n")) return " (its lines end in CR alone; save it with LF or CRLF)";
  if (has("```")) return " (remove the Markdown fence)";
  if (has("\xC2\xA0")) return " (it has a no-break space; use plain ones)";
  return has("\n\t") || has(" \t") ? " (YAML is indented with spaces, not tabs)" : "";
}

// At least as many as there are. yaml-cpp can read a whole file ahead before it reports the first,
// at some 200 bytes for each.
size_t CountValues(absl::string_view text) {
  size_t values = 0;
  char before = '\n';
  for (const char mark : text) {
    const bool follows_dash = (before == '-' || before == '?') && absl::ascii_isspace(mark);
    if (mark == ',' || mark == ':' || mark == '[' || mark == '{' || follows_dash) ++values;
    before = mark;
  }
  return values;
}

std::string TooDeep() {
  return absl::StrCat("the file nests deeper than the limit of ", kMostLevels, " levels");
}

}  // namespace

// Faults that make it unsafe to go on are thrown as yaml-cpp throws its own.
class YamlDocument::Builder : public YAML::EventHandler {
 public:
  Builder(YamlDocument& document, Count count) : document_(document) {
    if (count == Count::kOne) return;
    open_.emplace_back(&New(YamlNode::Type::kList, {}), YAML::NullAnchor);
    document_.root_ = open_.back().first;
  }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override { anchors_.clear(); }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Complete(New(YamlNode::Type::kNull, mark), anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    YamlNode& node = New(YamlNode::Type::kScalar, mark);
    node.text = value;
    node.plain = tag != "!";
    // A long text counts for more, or a few aliases of one could fill the memory.
    node.expanded_size += value.size() / 64;
    Complete(node, anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto target = anchors_.find(anchor);
    if (target == anchors_.end())
      throw YAML::ParserException(mark, "this alias is inside its own anchor");
    aliased_nodes_ += target->second->expanded_size;
    if (aliased_nodes_ > kMostAliasedNodes) {
      throw YAML::ParserException(mark, absl::StrCat("aliases expand to more than the limit of ",
                                                     kMostAliasedNodes, " values"));
    }
    Complete(*target->second, YAML::NullAnchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.emplace_back(&New(YamlNode::Type::kList, mark), anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.emplace_back(&New(YamlNode::Type::kMap, mark), anchor);
  }
  void OnSequenceEnd() override { Close(); }
  void OnMapEnd() override {
    PairUp(*open_.back().first);
    Close();
  }

 private:
  YamlNode& New(YamlNode::Type type, const YAML::Mark& mark) {
    if (mark.pos != last_position_) nodes_at_position_ = 0;
    last_position_ = mark.pos;
    // At a stray comma yaml-cpp makes empty values for ever, without moving on.
    if (++nodes_at_position_ > kMostLevels)
      throw YAML::ParserException(mark, "unexpected character");
    return document_.nodes_.emplace_back(
        YamlNode{.type = type, .line = mark.line + 1, .column = mark.column + 1});
  }

  void Close() {
    const auto [node, anchor] = open_.back();
    open_.pop_back();
    Complete(*node, anchor);
  }

  void Complete(const YamlNode& node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = &node;
    if (node.height > kMostLevels) throw YAML::ParserException(MarkOf(node), TooDeep());
    if (!open_.empty()) {
      YamlNode& parent = *open_.back().first;
      parent.items.push_back(&node);
      parent.expanded_size += node.expanded_size;
      parent.height = std::max(parent.height, node.height + 1);
    } else if (node.type != YamlNode::Type::kNull) {
      if (document_.root_ != nullptr) {
        throw YAML::ParserException(MarkOf(node),
                                    "a second document starts here; a file holds only one");
      }
      document_.root_ = &node;
    }
  }

  static YAML::Mark MarkOf(const YamlNode& node) {
    YAML::Mark mark;
    mark.line = node.line - 1;
    mark.column = node.column - 1;
    return mark;
  }

  // A map's keys and values have been gathered in turn as its items.
  void PairUp(YamlNode& map) {
    const std::vector<const YamlNode*> items = std::exchange(map.items, {});
    absl::flat_hash_map<absl::string_view, int> lines;
    std::vector<const YamlNode*> merged;
    for (size_t i = 0; i + 1 < items.size(); i += 2) {
      const YamlNode& key = *items[i];
      const YamlNode& value = *items[i + 1];
      if (key.type != YamlNode::Type::kScalar) {
        document_.Report(key, "a key must be plain text");
      } else if (const auto [first, is_new] = lines.emplace(key.text, key.line); !is_new) {
        document_.Report(key, absl::StrCat("the key ", Quoted(key.text),
                                           " is repeated; it is also on line ", first->second));
      } else if (key.text == "<<") {
        merged = value.type == YamlNode::Type::kList ? value.items : std::vector{&value};
      } else {
        map.fields.push_back({&key, &value});
      }
    }
    for (const YamlNode* const source : merged) {
      if (source->type != YamlNode::Type::kMap)
        document_.Report(*source, "`<<` can merge only maps");
      for (const YamlNode::Field& field : source->fields) {
        if (lines.emplace(field.key->text, field.key->line).second) map.fields.push_back(field);
      }
    }
  }

  YamlDocument& document_;
  std::vector<std::pair<YamlNode*, YAML::anchor_t>> open_;
  absl::flat_hash_map<YAML::anchor_t, const YamlNode*> anchors_;  // Only complete nodes.
  size_t aliased_nodes_ = 0;
  int last_position_ = -1;
  int nodes_at_position_ = 0;
};

absl::StatusOr<std::unique_ptr<YamlDocument>> YamlDocument::Parse(std::string name,
                                                                  const std::string& text,
                                                                  Count count, size_t most_values) {
  auto document = std::make_unique<YamlDocument>();
  document->name_ = std::move(name);
  const auto fail = [&](const YAML::Mark& mark, std::string message) {
    document->Report({.line = mark.line + 1, .column = mark.column + 1}, std::move(message));
    return document->status();
  };
  if (CountValues(text) > most_values)
    return fail({}, absl::StrCat("the file has more than the limit of ", most_values, " values"));
  try {
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    Builder builder(*document, count);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::DeepRecursion& error) {
    return fail(error.mark, TooDeep());
  } catch (const YAML::Exception& error) {
    return fail(error.mark, Printable(error.msg) + LikelyCause(text));
  }
  if (document->root_ == nullptr) return fail({}, "the file is empty" + LikelyCause(text));
  return document;
}

absl::StatusOr<std::unique_ptr<YamlDocument>> YamlDocument::Read(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  return Parse(Printable(path), text);
}

void YamlDocument::Report(const YamlNode& at, std::string message) {
  if (problems_.size() < kMostProblems) {
    problems_.push_back({at.line, at.column, std::move(message)});
  } else {
    ++unlisted_problems_;
  }
}

absl::Status YamlDocument::status() const {
  if (problems_.empty()) return absl::OkStatus();
  std::vector<Problem> problems = problems_;
  std::ranges::sort(problems);
  // An anchor is read once for each of its aliases.
  problems.erase(std::ranges::unique(problems).begin(), problems.end());
  return Invalid(absl::StrJoin(problems, "\n",
                               [&](std::string* out, const Problem& problem) {
                                 absl::StrAppend(out, name_, ":", problem.line, ":", problem.column,
                                                 ": ", problem.message);
                               }),
                 unlisted_problems_ > 0 ? absl::StrCat("\nand ", unlisted_problems_, " more") : "");
}

}  // namespace fairshare
