// What the daemon tells operators about itself. As a Pusher it turns each batch's changes into
// events and counts, which are published once the batch is stored.
#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/event_feed.h"
#include "server/meters.h"
#include "server/task.h"

namespace fairshare {

class Monitor final : public Pusher {
 public:
  // On the loop: something that `actor` has done in this batch.
  void Note(v1::Event event, const std::string& actor);
  // On any other thread: things that need no storing, or have been stored.
  void Publish(std::vector<v1::Event> events, const std::string& actor);

  EventFeed& events() { return feed_; }
  Meters& meters() { return meters_; }

  void Begin(const CoreView& view) override;
  void Push(const CoreView& view, Outbox& outbox) override;
  void Drop(const absl::Status& /*status*/) override { noted_.clear(); }

 private:
  class News;

  void Publish(std::vector<v1::Event> events);
  void AddQueues(const CoreView& view, std::vector<v1::Event>& events);
  void AddNodes(const CoreView& view, std::vector<v1::Event>& events);
  void AddNode(const CoreView& view, const Node& node, std::vector<v1::Event>& events);

  EventFeed feed_;
  Meters meters_;

  // Only the loop touches these.
  std::vector<v1::Event> noted_;
  uint64_t last_queue_id_ = 0;
  absl::flat_hash_map<NodeId, v1::NodeState> node_states_;  // As last told, unless lost.
};

}  // namespace fairshare
