#include "kube/mirror.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/steady_clock.h"

namespace fairshare::kube {

namespace {

std::string KeyOfObject(const Json& object) {
  return TextAt(object, "metadata", "namespace") + "/" + TextAt(object, "metadata", "name");
}

std::string VolumeOfClaim(const Json& claim) {
  const bool is_bound =
      At(claim, "metadata", "annotations").contains("pv.kubernetes.io/bind-completed") &&
      TextAt(claim, "metadata", "deletionTimestamp").empty();
  return is_bound ? TextAt(claim, "spec", "volumeName") : "";
}

}  // namespace

void Pod::SetBack(Hindrance why, absl::Duration least) {
  hindrance = std::move(why);
  last_pause =
      std::clamp(2 * last_pause, least, std::max(least, std::min(30 * least, absl::Minutes(10))));
  retry_at = SteadyNow() + last_pause;
}

template <typename Value, typename Read>
void Mirror::Follow(ApiServer& api, const std::string& path,
                    std::map<std::string, std::pair<std::string, Value>>& objects, Read read) {
  const auto put = [this, &objects, read](const Json& object) {
    objects[KeyOfObject(object)] = {TextAt(object, "metadata", "uid"), read(object)};
    ++version_;
  };
  // Another of that name may have taken its place.
  const auto erase = [this, &objects](const Json& object) {
    if (objects[KeyOfObject(object)].first == TextAt(object, "metadata", "uid"))
      objects.erase(KeyOfObject(object));
    ++version_;
  };
  informers_.emplace_back(
      api, Informer::Options{path, put, erase, /*may_be_absent=*/path.starts_with("/apis/")});
}

Mirror::Mirror(ApiServer& api, std::vector<std::string> our_names)
    : our_names_(std::move(our_names)) {
  informers_.emplace_back(
      api, Informer::Options{"/api/v1/nodes", std::bind_front(&Mirror::PutNode, this),
                             std::bind_front(&Mirror::EraseNode, this)});
  informers_.emplace_back(
      api,
      Informer::Options{"/api/v1/pods", std::bind_front(&Mirror::PutPod, this),
                        [this](const Json& pod) { ErasePod(TextAt(pod, "metadata", "uid")); }});
  Follow(api, "/api/v1/persistentvolumeclaims", claims_, VolumeOfClaim);
  Follow(api, "/api/v1/persistentvolumes", volumes_, ReadVolume);
  for (const char* const kind : {"scheduling.x-k8s.io/v1alpha1", "scheduling.volcano.sh/v1beta1"})
    Follow(api, absl::StrCat("/apis/", kind, "/podgroups"), groups_,
           [](const Json& group) { return NumberAt(group, "spec", "minMember"); });
}

bool Mirror::is_current() const { return std::ranges::all_of(informers_, &Informer::is_current); }

void Mirror::Seat(const PodPointer& pod) {
  if (pod->node.empty() || pod->is_over()) return;
  machines_[pod->node].pods.push_back(pod);
  changed_nodes_.insert(pod->node);
  for (const Aversion& aversion : pod->facts.aversions)
    averse_.try_emplace(aversion.text, aversion, std::set<const Pod*>())
        .first->second.second.insert(pod.get());
}

void Mirror::Unseat(const PodPointer& pod) {
  if (pod->node.empty() || pod->is_over()) return;
  Machine& machine = machines_[pod->node];
  std::erase(machine.pods, pod);
  if (machine.pods.empty() && !machine.exists()) machines_.erase(pod->node);
  changed_nodes_.insert(pod->node);
  for (const Aversion& aversion : pod->facts.aversions) {
    const auto found = averse_.find(aversion.text);
    if (found != averse_.end() && found->second.second.erase(pod.get()) > 0 &&
        found->second.second.empty())
      averse_.erase(found);
  }
}

void Mirror::Place(const PodPointer& pod, Pod::Stage stage, const std::string& node) {
  pod->stage = stage;
  NoteChange(pod);
  if (pod->node == node) return;
  Unseat(pod);
  pod->node = node;
  Seat(pod);
  ++layout_version_;
}

void Mirror::NoteChange(const PodPointer& pod) {
  if (pod->facts.is_ours && !std::exchange(pod->is_changed, true)) changed_pods_.push_back(pod);
}

Pods Mirror::TakeChangedPods() {
  for (const PodPointer& pod : changed_pods_) pod->is_changed = false;
  return std::exchange(changed_pods_, {});
}

void Mirror::PutPod(const Json& object) {
  PodFacts facts = ReadPod(object, our_names_);
  if (!facts.is_ours && (facts.has_ended || facts.node.empty())) {
    ErasePod(facts.uid);
    return;
  }
  PodPointer& pod = pods_[facts.uid];
  if (pod == nullptr) pod = std::make_shared<Pod>();
  if (facts.labels != pod->facts.labels || facts.has_ended != pod->facts.has_ended)
    ++layout_version_;
  Unseat(pod);
  pod->facts = std::move(facts);
  Seat(pod);
  NoteChange(pod);
  // One that is listed as unbound may be from before our own binding.
  if (!pod->facts.node.empty()) Place(pod, Pod::kBound, pod->facts.node);
}

void Mirror::ErasePod(const std::string& uid) {
  const auto entry = pods_.extract(uid);
  if (entry.empty()) return;
  Unseat(entry.mapped());
  entry.mapped()->is_gone = true;
  NoteChange(entry.mapped());
  ++layout_version_;
}

void Mirror::PutNode(const Json& object) {
  NodeFacts facts = ReadNode(object);
  Machine& machine = machines_[facts.name];
  if (machine.facts == facts) return;
  changed_nodes_.insert(facts.name);
  machine.facts = std::move(facts);
  ++version_;
}

void Mirror::EraseNode(const Json& object) {
  const std::string name = TextAt(object, "metadata", "name");
  Machine& machine = machines_[name];
  if (machine.facts.uid == TextAt(object, "metadata", "uid")) machine.facts = {};
  if (machine.pods.empty() && !machine.exists()) machines_.erase(name);
  changed_nodes_.insert(name);
  ++version_;
}

const Machine* Mirror::FindMachine(const std::string& name) const {
  const auto found = machines_.find(name);
  return found == machines_.end() || !found->second.exists() ? nullptr : &found->second;
}

const VolumeFacts* Mirror::FindVolumeOf(const std::string& claim) const {
  const auto bound = claims_.find(claim);
  const auto volume =
      bound == claims_.end() ? volumes_.end() : volumes_.find("/" + bound->second.second);
  return volume == volumes_.end() ? nullptr : &volume->second.second;
}

std::optional<int64_t> Mirror::FindSizeOfGroup(const std::string& space,
                                               const std::string& name) const {
  const auto found = groups_.find(space + "/" + name);
  return found == groups_.end() ? std::nullopt : std::optional(found->second.second);
}

}  // namespace fairshare::kube
