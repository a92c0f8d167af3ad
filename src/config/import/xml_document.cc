#include "config/import/xml_document.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"
#include "re2/re2.h"

namespace fairshare {
namespace {

constexpr size_t kMostXmlProblems = 200;
constexpr int kDeepestEntity = 16;

// pugixml would leave a reference in the text as it stands, where it would pass for a name.
class EntityExpander {
 public:
  explicit EntityExpander(re2::StringPiece doctype) {
    static const RE2 kDefinition(R"re((?s)<!--.*?-->|<!ENTITY\s+(\S+)\s+(?:"([^"]*)"|'([^']*)'))re",
                                 RE2::Latin1);
    std::string name;
    std::string in_double;
    std::string in_single;
    // The file's lines keep their numbers.
    while (RE2::FindAndConsume(&doctype, kDefinition, &name, &in_double, &in_single))
      texts_.emplace(name,
                     absl::StrReplaceAll(in_double + in_single, {{"\r", ""}, {"\n", "&#10;"}}));
  }

  // After a failure, `out` ends where the fault is.
  absl::Status Expand(re2::StringPiece text, int depth, std::string& out) {
    static const RE2 kNext(
        R"((?s)<!--.*?-->|<!\[CDATA\[.*?\]\]>|<\?.*?\?>|&(?:amp|lt|gt|quot|apos|#\w+);|&([^\s&;<]+);)",
        RE2::Latin1);
    std::array<re2::StringPiece, 2> match;
    while (kNext.Match(text, 0, text.size(), RE2::UNANCHORED, match.data(), match.size())) {
      const size_t start = match[0].data() - text.data();
      out.append(text.data(), start + (match[1].empty() ? match[0].size() : 0));
      if (!match[1].empty()) RETURN_IF_ERROR(Insert(std::string(match[1]), depth, out));
      text.remove_prefix(start + match[0].size());
    }
    out.append(text.data(), text.size());
    return absl::OkStatus();
  }

 private:
  absl::Status Insert(const std::string& name, int depth, std::string& out) {
    const auto found = texts_.find(name);
    if (found == texts_.end()) {
      return Invalid("the entity ", Quoted(name),
                     " is not defined as text in this file, and other files are never read");
    }
    spent_ += found->second.size();
    if (spent_ > limits::kEntityBytes || depth == kDeepestEntity) {
      return Invalid("entities expand to more than the limit of ", limits::kEntityBytes >> 20,
                     " MiB or ", kDeepestEntity, " levels");
    }
    return Expand(found->second, depth + 1, out);
  }

  std::map<std::string, std::string> texts_;
  size_t spent_ = 0;
};

// pugixml takes the first, and a reader of the file may see the other.
pugi::xml_node WithRepeatedAttribute(pugi::xml_node top) {
  return top.find_node([](pugi::xml_node node) {
    std::set<absl::string_view> names;
    return !std::ranges::all_of(node.attributes(), [&](pugi::xml_attribute attribute) {
      return names.insert(attribute.name()).second;
    });
  });
}

}  // namespace

std::vector<pugi::xml_node> ChildElements(pugi::xml_node parent) {
  std::vector<pugi::xml_node> elements;
  for (const pugi::xml_node child : parent.children()) {
    if (child.type() == pugi::node_element) elements.push_back(child);
  }
  return elements;
}

absl::Status XmlDocument::Load(const std::string& text) {
  line_ends_.clear();
  // Offsets count UTF-8, so the other halves of UTF-16's characters do not count.
  ptrdiff_t offset = 0;
  for (const char byte : text) {
    if (byte == '\n') line_ends_.push_back(offset);
    if (byte != '\0') ++offset;
  }
  const pugi::xml_parse_result result = tree_.load_buffer(
      text.data(), text.size(), pugi::parse_default | pugi::parse_ws_pcdata | pugi::parse_doctype);
  if (result) return absl::OkStatus();
  return Invalid(name_, ":", LineAt(result.offset),
                 ": this is not well-formed XML: ", result.description());
}

absl::StatusOr<std::unique_ptr<XmlDocument>> XmlDocument::Parse(const SourceFile& file) {
  auto document = std::make_unique<XmlDocument>();
  document->name_ = Printable(file.name);
  RETURN_IF_ERROR(document->Load(file.text));
  const pugi::xml_node doctype = document->tree_.find_child(
      [](pugi::xml_node node) { return node.type() == pugi::node_doctype; });
  const size_t body = std::min<size_t>(document->root().offset_debug(), file.text.size());
  std::string expanded = file.text.substr(0, body);
  const absl::Status status =
      EntityExpander(doctype.value()).Expand(re2::StringPiece(file.text).substr(body), 0, expanded);
  RETURN_IF_ERROR(
      Within(absl::StrCat(document->name_, ":", std::ranges::count(expanded, '\n') + 1), status));
  if (expanded != file.text) RETURN_IF_ERROR(document->Load(expanded));
  if (const auto tops = ChildElements(document->tree_); tops.size() > 1)
    document->Report(tops[1], "an XML file has only one top element");
  if (const pugi::xml_node node = WithRepeatedAttribute(document->tree_))
    document->Report(node, "an attribute is repeated");
  return document;
}

int XmlDocument::LineAt(ptrdiff_t offset) const {
  return static_cast<int>(std::ranges::lower_bound(line_ends_, offset) - line_ends_.begin()) + 1;
}

std::optional<std::string> XmlDocument::Text(pugi::xml_node element) {
  pugi::xml_node piece = element.first_child();
  if (piece.type() == pugi::node_cdata) return piece.value();
  if (piece.type() != pugi::node_pcdata) {
    Report(element, "it has no value");
    return std::nullopt;
  }
  // Comments split it.
  std::string text;
  for (; piece.type() == pugi::node_pcdata; piece = piece.next_sibling()) text += piece.value();
  return text;
}

void XmlDocument::Report(pugi::xml_node element, absl::string_view message) {
  if (problems_.size() == kMostXmlProblems) return;
  const std::string tag =
      Printable(absl::string_view(element.name()).substr(0, limits::kNameBytes));
  problems_.push_back(absl::StrCat(name_, ":", LineOf(element), ": <", tag, ">: ", message));
}

absl::Status XmlDocument::status() const {
  return problems_.empty() ? absl::OkStatus() : Invalid(absl::StrJoin(problems_, "\n"));
}

}  // namespace fairshare
