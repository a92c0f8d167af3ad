// Aligned tables and trees for a terminal. Control characters in cells are escaped.
#pragma once

#include <memory>
#include <string>
#include <vector>

struct libscols_table;
struct libscols_line;

namespace fairshare {

class Table {
 public:
  enum class Column : uint8_t { kText, kNumber, kTree };
  using Row = libscols_line*;

  explicit Table(const std::vector<std::pair<std::string, Column>>& columns);

  Row Add(const std::vector<std::string>& cells, Row parent = nullptr);
  std::string Render() const;

 private:
  std::unique_ptr<libscols_table, void (*)(libscols_table*)> table_;
};

}  // namespace fairshare
