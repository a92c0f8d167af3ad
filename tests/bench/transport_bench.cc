// Heartbeats with nothing to report, to the real daemon and to a server that does nothing. The two
// take turns, so that the machine's moods fall on both.
#include <benchmark/benchmark.h>
#include <grpcpp/grpcpp.h>

#include <deque>

#include "absl/synchronization/mutex.h"
#include "bench/rack.h"
#include "fairshare/v1/node_service.grpc.pb.h"

namespace fairshare {
namespace {

constexpr int kBeatingNodes = 2000;

// Speaks for its own nodes, with one message on its way at a time.
class Caller {
 public:
  virtual ~Caller() = default;
  virtual void Send() = 0;
  // An operation has completed. Returns whether that was the answer.
  virtual bool Proceed() = 0;
};

struct Wire {
  explicit Wire(Client to) : client(std::move(to)) {}

  Client client;
  std::unique_ptr<v1::NodeService::Stub> stub = v1::NodeService::NewStub(client.channel());
  grpc::CompletionQueue queue;
  std::vector<std::unique_ptr<Caller>> callers;
};

class UnaryCaller final : public Caller {
 public:
  UnaryCaller(Wire& wire, int first, int nodes) : wire_(wire), first_(first), nodes_(nodes) {}

  void Send() override {
    call_.reset();
    wire_.client.Prepare(context_.emplace());
    request_.set_node(absl::StrCat("a", first_ + sent_++ % nodes_));
    call_ = wire_.stub->AsyncHeartbeat(&*context_, request_, &wire_.queue);
    call_->Finish(&response_, &status_, static_cast<Caller*>(this));
  }

  bool Proceed() override {
    if (!status_.ok() || response_.resync()) throw std::runtime_error("a heartbeat was refused");
    return true;
  }

 private:
  Wire& wire_;
  int first_;
  int nodes_;
  int sent_ = 0;
  std::optional<grpc::ClientContext> context_;
  std::unique_ptr<grpc::ClientAsyncResponseReader<v1::HeartbeatResponse>> call_;
  v1::HeartbeatRequest request_;
  v1::HeartbeatResponse response_;
  grpc::Status status_;
};

class StreamCaller final : public Caller {
 public:
  StreamCaller(Wire& wire, int first, int nodes) {
    for (int node = first; node < first + nodes; ++node)
      request_.add_heartbeats()->set_node(absl::StrCat("a", node));
    wire.client.Prepare(context_);
    stream_ = wire.stub->AsyncStreamHeartbeats(&context_, &wire.queue, nullptr);
    void* tag = nullptr;
    bool ok = false;
    wire.queue.Next(&tag, &ok);
  }

  void Send() override {
    underway_ = 2;
    stream_->Write(request_, static_cast<Caller*>(this));
    stream_->Read(&response_, static_cast<Caller*>(this));
  }

  bool Proceed() override {
    if (--underway_ > 0) return false;
    if (!response_.nodes().empty()) throw std::runtime_error("a heartbeat was refused");
    return true;
  }

 private:
  grpc::ClientContext context_;
  std::unique_ptr<
      grpc::ClientAsyncReaderWriter<v1::StreamHeartbeatsRequest, v1::StreamHeartbeatsResponse>>
      stream_;
  v1::StreamHeartbeatsRequest request_;
  v1::StreamHeartbeatsResponse response_;
  int underway_ = 0;
};

// Keeps every caller busy for a second, and returns the answers a second.
double AnswerRate(Wire& wire) {
  const absl::Time start = absl::Now();
  for (const auto& caller : wire.callers) caller->Send();
  int64_t answers = 0;
  for (size_t busy = wire.callers.size(); busy > 0;) {
    void* tag = nullptr;
    bool ok = false;
    if (!wire.queue.Next(&tag, &ok) || !ok) throw std::runtime_error("a call broke");
    auto& caller = *static_cast<Caller*>(tag);
    if (!caller.Proceed()) continue;
    ++answers;
    if (absl::Now() < start + absl::Seconds(1)) {
      caller.Send();
    } else {
      --busy;
    }
  }
  return static_cast<double>(answers) / absl::ToDoubleSeconds(absl::Now() - start);
}

template <typename Sort>
void Transport(benchmark::State& timer) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  const int callers = static_cast<int>(timer.range(0));
  const int nodes_each = kBeatingNodes / callers;
  const LiveDaemon daemon(5, 6, {"--rate-limit", "1000000"});
  const Rack registered(daemon, "a", kBeatingNodes, 16, "load");
  Process idle({IDLE_SERVER}, {});
  std::deque<Wire> wires;
  wires.emplace_back(daemon.Connect());
  wires.emplace_back(daemon.Connect({idle.AwaitLog("listening on ")}));
  for (Wire& wire : wires) {
    for (int i = 0; i < callers; ++i)
      wire.callers.push_back(std::make_unique<Sort>(wire, i * nodes_each, nodes_each));
    AnswerRate(wire);
  }
  std::array<double, 2> rates{};
  for ([[maybe_unused]] const auto round : timer) {
    for (size_t side = 0; side < rates.size(); ++side) rates[side] += AnswerRate(wires[side]);
  }
  const double beats_each = std::is_same_v<Sort, StreamCaller> ? nodes_each : 1;
  timer.counters["daemon"] = {rates[0] * beats_each, benchmark::Counter::kAvgIterations};
  timer.counters["idle_server"] = {rates[1] * beats_each, benchmark::Counter::kAvgIterations};
  timer.counters["ratio"] = rates[0] / rates[1];
}
BENCHMARK(Transport<UnaryCaller>)->ArgName("in_flight")->Arg(100)->Iterations(5);
BENCHMARK(Transport<StreamCaller>)->ArgName("streams")->Arg(2000)->Arg(20)->Iterations(5);

}  // namespace
}  // namespace fairshare
