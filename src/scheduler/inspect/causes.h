// How allocations and apps have ended, in words.
#pragma once

#include <string>

#include "scheduler/inspect/core_view.h"

namespace fairshare {

// "was killed by SIGSEGV". Empty while it runs with no notice.
std::string CauseOf(const Allocation& allocation);
// The same from the little that old records have.
std::string CauseOf(EndReason reason, int32_t exit_code);

// Why it failed or was cancelled, or "".
std::string WhyEnded(const CoreView& view, const App& app);

}  // namespace fairshare
