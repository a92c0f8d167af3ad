// Finds queues.yaml inside Kubernetes manifests and Helm values.
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text.h"
#include "config/import/yunikorn.h"

namespace fairshare {
namespace {

// What YuniKorn runs with when it is given nothing.
constexpr const char* kStockYunikorn =
    R"(partitions: [{placementrules: [{name: tag, value: namespace, create: true}], queues: [{name: root, submitacl: "*"}]}])";

struct EmbeddedConfigs {
  std::vector<const YamlNode*> texts;  // The one in force first.
  bool is_for_yunikorn = false;
};

void FindEmbedded(const YamlNode& node, bool overrides, EmbeddedConfigs& found) {
  for (const YamlNode* const item : node.items) FindEmbedded(*item, overrides, found);
  for (const auto& [key, value] : node.fields) {
    // This ConfigMap wins over yunikorn-defaults.
    overrides |=
        key->text == "metadata" && std::ranges::any_of(value->fields, [](const auto& field) {
          return field.key->text == "name" && field.value->text == "yunikorn-configs";
        });
  }
  for (const auto& [key, value] : node.fields) {
    found.is_for_yunikorn |= overrides || key->text == "yunikornDefaults";
    if (key->text == "queues.yaml") {
      found.texts.insert(overrides ? found.texts.begin() : found.texts.end(), value);
    } else {
      FindEmbedded(*value, overrides, found);
    }
  }
}

// Puts the text where it stands in the file, so that lines and columns are the file's.
std::string InPlace(const YamlNode& node, const std::string& file) {
  const std::vector<absl::string_view> lines = absl::StrSplit(file, '\n');
  const auto below = lines.begin() + std::min<ptrdiff_t>(node.line, std::ssize(lines));
  const std::vector<absl::string_view> inner = absl::StrSplit(node.text, '\n');
  const bool is_block = absl::StrContains(below[-1].substr(0, below[-1].find('"')), '|');
  std::string text(is_block ? node.line : node.line - 1, '\n');
  if (!is_block || absl::StrContains(node.text, "---")) return text + node.text;
  for (ptrdiff_t i = 0; i < std::ssize(inner); ++i) {
    const size_t indent = i < lines.end() - below ? below[i].find(inner[i]) : 0;
    absl::StrAppend(&text, std::string(indent == std::string::npos ? 0 : indent, ' '), inner[i],
                    "\n");
  }
  return text;
}

bool HasNoDocument(const YamlDocument& document) {
  return std::ranges::all_of(document.root().items, [](const YamlNode* item) {
    return item->type == YamlNode::Type::kNull;
  });
}

}  // namespace

absl::StatusOr<std::unique_ptr<YamlDocument>> FindYunikornConfig(const SourceFile& file,
                                                                 ImportNotes& notes) {
  // To YuniKorn a CR alone ends a line too. Otherwise a first comment would hide the whole file.
  const std::string whole = absl::StrReplaceAll(file.text, {{"\r\n", "\n"}, {"\r", "\n"}});
  const auto parse = [&](const std::string& text) {
    return YamlDocument::Parse(Printable(file.name), text, YamlDocument::Count::kAny);
  };
  ASSIGN_OR_RETURN(std::unique_ptr<YamlDocument> document, parse(whole));
  EmbeddedConfigs found;
  FindEmbedded(document->root(), /*overrides=*/false, found);
  if (!found.texts.empty()) {
    const YamlNode& text = *found.texts.front();
    if (text.type == YamlNode::Type::kMap || text.type == YamlNode::Type::kList)
      document->Report(text, "queues.yaml must be text; put | after its colon");
    RETURN_IF_ERROR(document->status());
    for (size_t i = 1; i < found.texts.size(); ++i)
      notes.Add(found.texts[i]->line, "this queues.yaml is left out, for the one on line ",
                text.line);
    ASSIGN_OR_RETURN(document, parse(InPlace(text, whole)));
  }
  if (!HasNoDocument(*document) && (!found.texts.empty() || !found.is_for_yunikorn))
    return document;
  notes.Add(
      0,
      "the file sets up no queues, so this is what YuniKorn does by default: everybody may submit");
  return parse(kStockYunikorn);
}

}  // namespace fairshare
