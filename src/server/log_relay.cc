#include "server/log_relay.h"

#include "base/limits.h"
#include "base/text.h"

namespace fairshare {

namespace {

constexpr absl::Duration kLongestAnswer = absl::Seconds(15);

absl::Status NodeIsSilent() {
  return absl::UnavailableError("the daemon got no answer from the node");
}

}  // namespace

void LogCall::Send() {
  if (finished_.exchange(true)) return;
  if (outcome_.ok()) response_.mutable_logs()->Swap(&*outcome_);
  reactor_.Finish(ToGrpc(outcome_.status()));
}

void LogCall::Fail(const absl::Status& status) {
  if (!finished_.exchange(true)) reactor_.Finish(ToGrpc(status));
}

absl::Status LogRelay::Ask(const Node& node, const std::string& user,
                           const v1::ReadLogsRequest& request, std::shared_ptr<LogCall> call,
                           absl::Time now) {
  std::set<uint64_t>& of_node = by_node_[node.id()];
  if (of_node.size() >= limits::kLogQueriesPerNode)
    return TooBusy("the limit of ", limits::kLogQueriesPerNode,
                   " calls already wait for the node's output");
  if (of_node.size() >= limits::of_user::kLogQueriesPerNode &&
      std::cmp_greater_equal(
          std::ranges::count_if(of_node, [&](uint64_t id) { return waiting_.at(id).user == user; }),
          limits::of_user::kLogQueriesPerNode))
    return TooBusy("the limit for one user of ", limits::of_user::kLogQueriesPerNode,
                   " calls already wait for the node's output");
  of_node.insert(++last_id_);
  waiting_[last_id_] = {node.id(), now + kLongestAnswer, user, std::move(call)};
  v1::HeartbeatResponse& message = unsent_[node.id()];
  message.set_node(node.facts.spec.name);
  v1::LogQuery& query = *message.add_log_queries();
  query.set_id(last_id_);
  query.set_allocation_id(request.allocation_id());
  query.set_stdout_offset(request.stdout_offset());
  query.set_stderr_offset(request.stderr_offset());
  query.set_wait(request.wait());
  query.set_tail_lines(request.tail_lines());
  query.set_stamps(request.stamps());
  return absl::OkStatus();
}

void LogRelay::Finish(uint64_t id, absl::StatusOr<v1::Logs> outcome) {
  const Waiting waiting = std::move(waiting_.extract(id).mapped());
  by_node_[waiting.node].erase(id);
  if (by_node_[waiting.node].empty()) by_node_.erase(waiting.node);
  waiting.call->SetOutcome(std::move(outcome));
  finished_.push_back(waiting.call);
}

void LogRelay::TakeAnswer(const Node& node, const v1::LogAnswer& answer) {
  const auto found = waiting_.find(answer.id());
  if (found == waiting_.end() || found->second.node != node.id()) return;
  if (answer.has_logs()) {
    Finish(answer.id(), answer.logs());
  } else {
    Finish(answer.id(), NotFound("node ", Quoted(node.facts.spec.name),
                                 " does not have that output any more, or never ran the command"));
  }
}

void LogRelay::Deliver(absl::Time now, Outbox& outbox) {
  while (!waiting_.empty() && waiting_.begin()->second.deadline <= now)
    Finish(waiting_.begin()->first, NodeIsSilent());
  outbox.insert(outbox.end(), finished_.begin(), finished_.end());
  finished_.clear();
}

void LogRelay::GiveUpOn(NodeId node) {
  while (by_node_.contains(node)) Finish(*by_node_[node].begin(), NodeIsSilent());
}

void LogRelay::Drop(const absl::Status& status) {
  while (!waiting_.empty()) Finish(waiting_.begin()->first, status);
  for (const std::shared_ptr<Delivery>& call : std::exchange(finished_, {})) call->Fail(status);
  unsent_.clear();
}

}  // namespace fairshare
