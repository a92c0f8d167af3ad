// What the tables of several views are made of.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "api/specs.h"
#include "cli/table.h"
#include "resources/kind_table.h"

namespace fairshare {

template <typename Message>
using Messages = google::protobuf::RepeatedPtrField<Message>;
using Columns = std::vector<std::pair<std::string, Table::Column>>;
using Cells = std::vector<std::string>;

// Rounded, as thousandths of a large amount only crowd a table.
std::string AmountCell(const ProtoAmounts& amounts, Kind kind, const KindTable& kinds);
// "3/8".
std::string OutOf(const ProtoAmounts& part, const ProtoAmounts& whole, Kind kind,
                  const KindTable& kinds);
// "3 -> 8", or "3" if they are the same.
std::string BeforeAndAfter(const std::string& before, const std::string& after);
// The kind of which most is held, against its share, as a bar and a percentage.
std::string ShareGauge(const v1::Queue& queue);
// "peak memory 3.2Gi, CPU time 5m".
std::string UseText(const v1::Use& use);
std::string RanCell(const v1::App& app);
std::string NodesCell(const v1::App& app);
std::string SelectorCell(const ProtoSelector& selector);
// In quotes, if a shell would need them.
std::string ShellWord(const std::string& text);

// Names and values, a line each. Empty values are left out.
class FieldList {
 public:
  FieldList& Add(absl::string_view name, absl::string_view value);
  const std::string& Render() const { return text_; }

 private:
  std::string text_;
};

std::string Seconds(double seconds);

// One kind stands for all in the cells of resource-hours: gpu if there is any, else the first.
std::optional<Kind> LeadingKind(const ProtoAmounts& hours, const KindTable& kinds);
// "+1.5 gpu-h".
std::string OwedCell(const ProtoAmounts& owed, const KindTable& kinds);
// "48/50 gpu-h".
std::string DeliveredCell(const ProtoAmounts& delivered, const ProtoAmounts& due,
                          const KindTable& kinds);
// The same, after a bar that is full if all that was due has been delivered.
std::string DeliveredGauge(const ProtoAmounts& delivered, const ProtoAmounts& due,
                           const KindTable& kinds);

// A column for each kind that some message has in `amounts_of`.
template <typename Message, typename Getter>
std::vector<Kind> AddKindColumns(const Messages<Message>& messages, Getter amounts_of,
                                 const KindTable& kinds, Columns& columns) {
  std::vector<Kind> shown;
  for (Kind kind = 0; kind < kinds.size(); ++kind) {
    if (std::none_of(messages.begin(), messages.end(), [&](const Message& message) {
          return AmountOf(std::invoke(amounts_of, message), kinds.name(kind)) > 0;
        }))
      continue;
    shown.push_back(kind);
    columns.emplace_back(absl::AsciiStrToUpper(kinds.name(kind)), Table::Column::kNumber);
  }
  return shown;
}

// The first column is the queue's name, and `cells_of` gives the rest.
template <typename Message, typename PathOf, typename CellsOf>
std::string TreeView(const Messages<Message>& queues, PathOf path_of, const Columns& columns,
                     const CellsOf& cells_of) {
  Table table(columns);
  absl::flat_hash_map<std::string, Table::Row> rows;
  for (const Message& queue : queues) {
    const std::string& path = std::invoke(path_of, queue);
    const size_t dot = path.rfind('.');
    const auto parent = dot == std::string::npos ? rows.end() : rows.find(path.substr(0, dot));
    const bool is_top = parent == rows.end();
    Cells cells = cells_of(queue);
    cells.insert(cells.begin(), is_top ? path : path.substr(dot + 1));
    Table::Row row = table.Add(cells, is_top ? nullptr : parent->second);
    rows[path] = row;
  }
  return table.Render();
}

}  // namespace fairshare
