// Nodes for a live daemon, played from this process.
#pragma once

#include <google/protobuf/io/coded_stream.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>

#include "absl/strings/numbers.h"
#include "bench/live_daemon.h"

namespace fairshare {

// Calls `visit(field, number, bytes)` for each field of an encoded message, while it is true. Real
// nodes parse on cores of their own. These share the daemon's, so they pick out only the ids.
template <typename Visitor>
void ForEachField(absl::string_view message, const Visitor& visit) {
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(message.data()),
                                               static_cast<int>(message.size()));
  for (uint32_t tag = input.ReadTag(); tag != 0; tag = input.ReadTag()) {
    using Format = google::protobuf::internal::WireFormatLite;
    const Format::WireType type = Format::GetTagWireType(tag);
    uint64_t number = sizeof(double);
    if (type != Format::WIRETYPE_FIXED64) input.ReadVarint64(&number);
    const size_t size = type == Format::WIRETYPE_VARINT ? 0 : number;
    if (!visit(Format::GetTagFieldNumber(tag), number,
               message.substr(input.CurrentPosition(), size)))
      return;
    input.Skip(static_cast<int>(size));
  }
}

// A stream of heartbeats whose answers stay encoded.
class RawStream {
 public:
  explicit RawStream(const Client& client) {
    client.Prepare(context_);
    call_ = Stub(client.channel())
                .PrepareCall(&context_, "/fairshare.v1.NodeService/StreamHeartbeats", &queue_);
    call_->StartCall(this);
    Await();
  }

  void Write(const v1::StreamHeartbeatsRequest& request) {
    call_->Write(request, this);
    Await();
  }

  // It holds until the next call.
  absl::string_view Read() {
    grpc::ByteBuffer pieces;
    call_->Read(&pieces, this);
    Await();
    std::ignore = pieces.DumpToSingleSlice(&answer_);
    return {reinterpret_cast<const char*>(answer_.begin()), answer_.size()};
  }

 private:
  using Stub = grpc::TemplatedGenericStub<v1::StreamHeartbeatsRequest, grpc::ByteBuffer>;

  void Await() {
    void* tag = nullptr;
    bool ok = false;
    if (!queue_.Next(&tag, &ok) || !ok) throw std::runtime_error("the heartbeat stream broke");
  }

  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::StreamHeartbeatsRequest, grpc::ByteBuffer>>
      call_;
  grpc::Slice answer_;
};

// Nodes on one stream.
class Rack {
 public:
  Rack(const LiveDaemon& daemon, std::string prefix, int nodes, double cpus, const std::string& use)
      : Rack(daemon, std::move(prefix), nodes,
             {.capacity = {{"cpu", cpus}, {"memory", cpus * 0x1p32}}}, use) {}

  Rack(const LiveDaemon& daemon, std::string prefix, int nodes, NodeSpec like,
       const std::string& use)
      : client_(daemon.Connect()),
        prefix_(std::move(prefix)),
        spec_(std::move(like)),
        nodes_(nodes) {
    spec_.labels["use"] = use;
    Rejoin(client_);
    Beat(nodes);
  }

  // Registers the nodes with what they run, and opens a new stream.
  void Rejoin(Client client) {
    v1::RegisterNodesRequest request;
    for (size_t i = 0; i < nodes_.size(); ++i) {
      v1::NodeRegistration& node = *request.add_nodes();
      ToProto(spec_, node);
      node.set_name(absl::StrCat(prefix_, i));
      node.set_order_cursor(nodes_[i].cursor);
      for (const uint64_t id : nodes_[i].running) node.add_running()->set_allocation_id(id);
      nodes_[i].sequence = 0;
    }
    client_ = std::move(client);
    std::ignore = client_.Call<v1::RegisterNodesResponse>(request).value();
    stream_ = std::make_unique<RawStream>(client_);
    sent_ = answered_ = 0;
  }

  int64_t running() const {
    size_t all = 0;
    for (const Played& node : nodes_) all += node.running.size();
    return static_cast<int64_t>(all);
  }
  int64_t stops() const { return stops_; }

  // The next `count` nodes each report their oldest allocation as done. Returns the starts
  // received.
  int64_t Beat(int count, bool with_exits = true) {
    v1::StreamHeartbeatsRequest& request = request_;
    request.Clear();
    for (int i = 0; i < count; ++i, next_ = (next_ + 1) % nodes_.size()) {
      Played& node = nodes_[next_];
      v1::HeartbeatRequest& heartbeat = *request.add_heartbeats();
      heartbeat.set_node(absl::StrCat(prefix_, next_));
      heartbeat.set_sequence(++node.sequence);
      heartbeat.set_order_cursor(node.cursor);
      if (node.running.empty() || !with_exits) continue;
      heartbeat.add_exits()->set_allocation_id(node.running.front());
      node.running.erase(node.running.begin());
    }
    stream_->Write(request);
    int64_t starts = 0;
    for (++sent_; answered_ < sent_;) starts += Receive();
    return starts;
  }

  int64_t Receive() {
    int64_t starts = 0;
    ForEachField(stream_->Read(), [&](int field, uint64_t number, absl::string_view bytes) {
      if (field == v1::StreamHeartbeatsResponse::kAnsweredFieldNumber) answered_ = number;
      if (field == v1::StreamHeartbeatsResponse::kNodesFieldNumber) starts += Obey(bytes);
      return true;
    });
    return starts;
  }

 private:
  struct Played {
    uint64_t sequence = 0;
    uint64_t cursor = 0;
    std::vector<uint64_t> running;
  };

  // The daemon writes the first field of each message first: the node, the allocation and its id.
  int64_t Obey(absl::string_view orders) {
    using In = v1::HeartbeatResponse;
    size_t index = 0;
    int64_t starts = 0;
    ForEachField(orders, [&](int field, uint64_t number, absl::string_view bytes) {
      if (field == In::kNodeFieldNumber)
        return absl::SimpleAtoi(bytes.substr(prefix_.size()), &index);
      if (field == In::kErrorFieldNumber) throw std::runtime_error(std::string(bytes));
      if (field == In::kOrderCursorFieldNumber) nodes_[index].cursor = number;
      if (field == In::kStopFieldNumber) ++stops_;
      if (field != In::kStartFieldNumber) return true;
      ++starts;
      nodes_[index].running.push_back(FirstField(FirstField(bytes).second).first);
      return true;
    });
    return starts;
  }

  static std::pair<uint64_t, absl::string_view> FirstField(absl::string_view message) {
    std::pair<uint64_t, absl::string_view> first;
    ForEachField(message, [&](int /*field*/, uint64_t number, absl::string_view bytes) {
      first = {number, bytes};
      return false;
    });
    return first;
  }

  Client client_;
  std::string prefix_;
  NodeSpec spec_;
  std::vector<Played> nodes_;
  std::unique_ptr<RawStream> stream_;
  v1::StreamHeartbeatsRequest request_;
  size_t next_ = 0;
  uint64_t sent_ = 0;
  uint64_t answered_ = 0;
  int64_t stops_ = 0;
};

}  // namespace fairshare
