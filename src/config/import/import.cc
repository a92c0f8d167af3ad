#include "config/import/import.h"

#include "absl/strings/match.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"
#include "config/import/draft_writer.h"
#include "config/import/peer_format.h"
#include "config/import/slurm.h"
#include "config/import/yarn.h"
#include "config/import/yunikorn.h"
#include "config/queue_file.h"

namespace fairshare {
namespace {

absl::Status CheckOptionsSuit(Peer peer, const ImportOptions& options) {
  if (peer != Peer::kYunikorn && (!options.partition.empty() || !options.capacity.empty()))
    return Invalid("--partition and --capacity are for ", FileOf(Peer::kYunikorn));
  if (peer != Peer::kYarn && (!options.yarn_site.name.empty() || options.no_default_queue))
    return Invalid("--yarn-site and --no-default-queue are for ", FileOf(Peer::kYarn));
  if (peer != Peer::kSlurm && !options.slurm_conf.name.empty())
    return Invalid("--slurm-conf is for the file that `sacctmgr dump` writes");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Imported> Import(const SourceFile& file, const ImportOptions& options) {
  const std::string name = Printable(file.name);
  const std::optional<Peer> marked = PeerOf(file.text);
  if (marked != Peer::kYarn && ParseQueueFile(file.text).ok())
    return Invalid(name, " is already a queue file; see it with `fairshare config check`");
  const Peer peer =
      marked.value_or(absl::EndsWithIgnoreCase(name, ".xml") ? Peer::kYarn : Peer::kYunikorn);
  RETURN_IF_ERROR(Within(name, CheckOptionsSuit(peer, options)));
  constexpr std::array kImporters = {ImportYarn, ImportYunikorn, ImportSlurm};
  ASSIGN_OR_RETURN(const Draft draft, kImporters.at(static_cast<size_t>(peer))(file, options));
  Imported imported = WriteDraft(draft, name, FileOf(peer));
  if (imported.queue_file.size() > limits::kFileBytes)
    return Invalid(name, ": the queue file would pass the limit of ", limits::kFileBytes >> 20,
                   " MiB");
  RETURN_IF_ERROR(Within(absl::StrCat(name, ": the queue file made from it would be refused"),
                         ParseQueueFile(imported.queue_file).status()));
  return imported;
}

}  // namespace fairshare
