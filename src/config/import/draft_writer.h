// Writes a draft as YAML, with only what differs from our defaults. It covers the keys that the
// importers set.
#pragma once

#include "config/import/draft.h"
#include "config/import/import.h"

namespace fairshare {

// `source` is the name of the peer's file, and `format` says what it is.
Imported WriteDraft(const Draft& draft, const std::string& source, const std::string& format);

}  // namespace fairshare
