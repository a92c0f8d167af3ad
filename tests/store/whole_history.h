// All of a journal's history at once.
#pragma once

#include "base/status.h"
#include "store/journal.h"

namespace fairshare {

inline absl::Status VisitHistory(Journal& journal, Journal::RecordVisitor visit) {
  std::string records;
  for (HistoryPosition position; position.batch < journal.last();)
    RETURN_IF_ERROR(journal.ReadHistory(position, records));
  return ForEachRecord(records, [&](const RecordKey& key, std::optional<absl::string_view> value) {
    return visit(key, *value);
  });
}

}  // namespace fairshare
