#include "base/version.h"

namespace fairshare {

const char* Version() { return FAIRSHARE_VERSION; }

}  // namespace fairshare
