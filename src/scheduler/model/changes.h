// What the core hands back after some commands: facts to store, and who should be told.
// Each app, request and node is listed once. The pointers hold until Scheduler::ClearChanges.
#pragma once

#include <utility>
#include <vector>

#include "scheduler/model/app.h"
#include "scheduler/model/node.h"

namespace fairshare {

// An index of a request that is to be granted again. Attempt number 0 means that it no longer is.
struct Rerun {
  AppId app{};
  uint32_t request = 0;
  int64_t index = 0;
  Attempt attempt;
  bool skipped = false;  // Instead, it is never to be granted.
  bool blocked = false;  // Instead, it waits for another app.
};

// What has been dropped from memory, and can be dropped from the store.
struct Forgotten {
  std::vector<AllocationId> allocations;
  std::vector<std::pair<AppId, size_t>> apps;  // Each with its number of requests.
  std::vector<NodeId> nodes;
  std::vector<std::string> pasts;   // By lowercase path.
  std::vector<std::string> queues;  // Those that went with their last app.
  std::vector<uint64_t> environments;
};

// The part of an allocation's life that it spent in a leaf from which its app has been moved.
struct Stint {
  const Allocation* allocation = nullptr;
  std::string queue;
  absl::Time from;
};

struct Changes {
  void NoteFacts(App& app) {
    ListOnce(app, app.changed, apps);
    NoteNews(app);
  }
  void NoteNews(App& app) { ListOnce(app, app.has_news, apps_with_news); }
  // Logs an event of the allocation as it now is, and gives its position in `event`.
  void NoteEvent(Allocation& allocation, uint64_t& event) {
    App& app = *allocation.request->app;
    event = app.events.Append(allocation);
    allocations.push_back(allocation.facts);
    NoteNews(app);
  }
  void NoteProgress(Request& request) { ListOnce(request, request.progressed, requests); }
  void NoteFacts(Node& node) { ListOnce(node, node.changed, nodes); }
  void NoteOrders(Node& node) { ListOnce(node, node.has_news, nodes_with_orders); }

  void Clear() {
    Unlist(apps, &App::changed);
    Unlist(apps_with_news, &App::has_news);
    Unlist(requests, &Request::progressed);
    Unlist(nodes, &Node::changed);
    Unlist(nodes_with_orders, &Node::has_news);
    allocations.clear();
    request_specs.clear();
    reruns.clear();
    forgotten.allocations.clear();
    forgotten.apps.clear();
    forgotten.nodes.clear();
    forgotten.pasts.clear();
    forgotten.queues.clear();
    forgotten.environments.clear();
    environments.clear();
    stints.clear();
    retired.clear();
    bookings.clear();
    last_outputs.clear();
    avoided.clear();
    nodes_heard_or_missed.clear();
  }

  std::vector<App*> apps;
  std::vector<Request*> requests;             // Their number or progress changed.
  std::vector<const Request*> request_specs;  // They are new, or their environment was erased.
  std::vector<Rerun> reruns;
  Forgotten forgotten;
  std::vector<Node*> nodes;
  std::vector<AllocationFacts> allocations;  // One for each grant, notice and ending, in order.
  std::vector<std::pair<uint64_t, Environment>> environments;  // New ones, with their ids.
  std::vector<Stint> stints;
  std::vector<const App*> retired;
  std::vector<std::string> bookings;                 // Added or removed.
  std::map<AllocationId, std::string> last_outputs;  // Of those that have failed.

  std::vector<App*> apps_with_news;
  std::vector<Node*> nodes_with_orders;
  // They became ready or unreachable, which is not stored. A node may be listed twice.
  std::vector<const Node*> nodes_heard_or_missed;
  std::vector<std::pair<const Node*, std::string>> avoided;  // By that user, from now.

 private:
  template <typename Item>
  static void ListOnce(Item& item, bool& listed, std::vector<Item*>& list) {
    if (!std::exchange(listed, true)) list.push_back(&item);
  }

  template <typename Item>
  static void Unlist(std::vector<Item*>& list, bool Item::* listed) {
    for (Item* const item : list) item->*listed = false;
    list.clear();
  }
};

}  // namespace fairshare
