#pragma once

#include "auth/token_table.h"
#include "store/data_directory.h"
#include "store/journal.h"

namespace fairshare {

// Writes admin.token unless the one that is there works. Whoever can write to the data directory is
// an admin anyway, so this is also the way back in. Daemons that share a store each have their own.
absl::Status EnsureAdminToken(const DataDirectory& directory, bool shares_store, TokenTable& tokens,
                              Journal& journal);

}  // namespace fairshare
