// What the core hands back after some commands: facts to store, and who should be told.
// Each app, request and node is listed once. The pointers hold until Scheduler::ClearChanges.
#pragma once

#include <vector>

#include "scheduler/model/app.h"
#include "scheduler/model/node.h"

namespace fairshare {

struct Changes {
  void NoteFacts(App& app) {
    ListOnce(app, app.changed, apps);
    NoteNews(app);
  }
  void NoteNews(App& app) { ListOnce(app, app.has_news, apps_with_news); }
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
  }

  std::vector<App*> apps;
  std::vector<Request*> requests;
  std::vector<Node*> nodes;
  std::vector<AllocationFacts> allocations;  // One for each grant, notice and ending, in order.

  std::vector<App*> apps_with_news;
  std::vector<Node*> nodes_with_orders;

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
