// An XML file with line numbers. Entities that the file defines as text are expanded, within a
// limit. No other file is ever read.
#pragma once

#include <memory>
#include <optional>
#include <pugixml.hpp>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "config/import/import.h"

namespace fairshare {

class XmlDocument {
 public:
  static absl::StatusOr<std::unique_ptr<XmlDocument>> Parse(const SourceFile& file);

  pugi::xml_node root() const { return tree_.document_element(); }
  int LineOf(pugi::xml_node node) const { return LineAt(node.offset_debug()); }

  // The text that the element starts with, as Java's parser has it. It is a problem if there is
  // none.
  std::optional<std::string> Text(pugi::xml_node element);

  // Problems are collected, so that one run reports them all.
  void Report(pugi::xml_node element, absl::string_view message);
  absl::Status status() const;

 private:
  absl::Status Load(const std::string& text);
  int LineAt(ptrdiff_t offset) const;

  std::string name_;
  pugi::xml_document tree_;
  std::vector<ptrdiff_t> line_ends_;
  std::vector<std::string> problems_;
};

std::vector<pugi::xml_node> ChildElements(pugi::xml_node parent);

}  // namespace fairshare
