#include "kube/informer.h"

#include <spdlog/spdlog.h>

#include <utility>

namespace fairshare::kube {

void Informer::List(const std::string& next_page) {
  if (next_page.empty()) ++listing_;
  // The token is in the base64 that is safe in a URL.
  api_.Send({.path = options_.path + "?limit=500&continue=" + next_page},
            [this](const Reply& reply) {
              const Json page = ParseJson(reply.body);
              if (reply.ok() && page.is_object()) {
                TakePage(page);
              } else {
                StartOver(reply);
              }
            });
}

void Informer::TakePage(const Json& page) {
  for (const Json& object : At(page, "items")) Put(object);
  if (const std::string next = TextAt(page, "metadata", "continue"); !next.empty()) {
    List(next);
    return;
  }
  absl::erase_if(known_, [&](const auto& entry) {
    const auto& [uid, known] = entry;
    if (known.listing == listing_) return false;
    options_.erase(
        {{"metadata", {{"uid", uid}, {"namespace", known.space}, {"name", known.name}}}});
    return true;
  });
  if (!std::exchange(last_problem_, "").empty()) spdlog::info("following {} again", options_.path);
  version_ = TextAt(page, "metadata", "resourceVersion");
  is_current_ = true;
  Watch();
}

void Informer::Put(const Json& object) {
  const Json& metadata = At(object, "metadata");
  known_[TextAt(metadata, "uid")] = {TextAt(metadata, "namespace"), TextAt(metadata, "name"),
                                     listing_};
  options_.put(object);
}

// The server ends it each minute, so that a dead connection cannot pass for a quiet cluster.
void Informer::Watch() {
  api_.Send({.path = options_.path +
                     "?watch=1&allowWatchBookmarks=1&timeoutSeconds=60&resourceVersion=" + version_,
             .take_line = [this](const std::string& line) { TakeEvent(ParseJson(line)); }},
            [this](const Reply& reply) {
              if (reply.ok() && is_current_) {
                api_.After(absl::Milliseconds(50), [this] { Watch(); });
              } else {
                StartOver(reply.ok() ? Reply{.body = "the watch has expired"} : reply);
              }
            });
}

void Informer::TakeEvent(const Json& event) {
  const std::string type = TextAt(event, "type");
  const Json& object = At(event, "object");
  if (type == "ERROR" || type.empty()) is_current_ = false;
  if (!is_current_) return;
  version_ = TextAt(object, "metadata", "resourceVersion");
  if (type == "BOOKMARK") return;
  Put(object);
  if (type != "DELETED") return;
  known_.erase(TextAt(object, "metadata", "uid"));
  options_.erase(object);
}

void Informer::StartOver(const Reply& reply) {
  is_current_ = options_.may_be_absent && (reply.status == 404 || reply.status == 403);
  if (const std::string problem = reply.Problem();
      (!is_current_ || reply.status != 404) && std::exchange(last_problem_, problem) != problem)
    spdlog::warn("cannot follow {}: {}", options_.path, problem);
  api_.After(absl::Seconds(is_current_ ? 5 : 1), [this] { List(""); });
}

}  // namespace fairshare::kube
