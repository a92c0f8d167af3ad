#include "scheduler/tree/routing.h"

#include "base/status.h"
#include "base/text.h"

namespace fairshare {
namespace {

const Queue& FirstLeaf(const Queue& queue) {
  return queue.is_leaf() ? queue : FirstLeaf(*queue.children.front());
}

}  // namespace

absl::StatusOr<Queue*> Route(const QueueTree& tree, const AppSpec& app) {
  if (!app.queue.empty()) {
    ASSIGN_OR_RETURN(Queue* const named, tree.Require(app.queue));
    if (named->draining)
      return WrongState("queue ", named->path,
                        " is no longer in the queue file, and takes no new apps");
    if (named->is_leaf()) return named;
    return Invalid("queue ", named->path, " holds queues, not apps; name a leaf, such as ",
                   FirstLeaf(*named).path);
  }
  Queue* queue = tree.Find("root.default");
  if (queue == nullptr || queue->draining) queue = &tree.root();
  // Draining queues come after their siblings.
  while (queue->children.size() == 1 || (!queue->is_leaf() && queue->children[1]->draining))
    queue = queue->children.front();
  if (queue->is_leaf()) return queue;
  return Invalid("the app names no queue, and there is no leaf root.default; name one, such as ",
                 FirstLeaf(*queue).path);
}

}  // namespace fairshare
