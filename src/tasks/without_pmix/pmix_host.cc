// For a system that has no headers of the PMIx library.
#include "tasks/pmix_host.h"

namespace fairshare {

// Open MPI would take each process for a world of one, and succeed. This makes it stop instead.
absl::StatusOr<std::vector<std::vector<std::string>>> StartPmix(const World& world,
                                                                const std::string& /*directory*/) {
  return std::vector<std::vector<std::string>>(world.step().tasks_size(),
                                               {"OMPI_MCA_pml=fairshare_was_built_without_pmix"});
}

}  // namespace fairshare
