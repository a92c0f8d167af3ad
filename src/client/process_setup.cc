#include "client/process_setup.h"

#include <openssl/crypto.h>

#include "absl/synchronization/mutex.h"

namespace fairshare {

void SetUpLibraries() {
  // gRPC's threads outlive main, and would race with OpenSSL's cleaning up at exit.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  // Debian's Abseil looks for deadlocks even in release builds, which slows gRPC by a quarter.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
}

}  // namespace fairshare

#ifdef __SANITIZE_ADDRESS__
// Debian's c-ares loses a few bytes when it first resolves a name.
extern "C" const char* __lsan_default_suppressions() { return "leak:libcares"; }
extern "C" const char* __lsan_default_options() { return "print_suppressions=0"; }
#endif
