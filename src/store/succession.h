// How a daemon comes to be the one that writes a store, and for how long it stays so.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "store/data_directory.h"
#include "store/loader.h"

namespace fairshare {

// The sole right to write. The journal and `term` are for any thread.
class Tenure {
 public:
  virtual ~Tenure() = default;

  // Call these two once, in this order. A store that is refused in between is left as it was.
  virtual absl::StatusOr<Stored> Load() = 0;
  virtual absl::Status StartWriting() = 0;

  virtual Journal& journal() = 0;
  // What errors call the store.
  virtual std::string name() const = 0;
  // It rises from one leader to the next. 0 where there is no election.
  virtual uint64_t term() const { return 0; }
  // Fails from the moment that another daemon could have taken over.
  virtual absl::Status CheckHeld() const { return absl::OkStatus(); }
  // Lets another take over at once. All later writes fail.
  virtual void Resign() {}
};

// For one thread.
class Succession {
 public:
  virtual ~Succession() = default;

  // UNAVAILABLE if a later try may succeed with no help.
  virtual absl::StatusOr<std::unique_ptr<Tenure>> Try() = 0;
};

// The SQLite store of a directory, whose lock is all the election that it needs.
std::unique_ptr<Succession> LocalSuccession(const DataDirectory& directory);

}  // namespace fairshare
