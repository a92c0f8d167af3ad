// gRPC's own reflection service cannot be put behind a token. Without one, this describes only the
// health service, which is all that such a caller may use.
#include <google/protobuf/descriptor.pb.h>

#include "grpc/health/v1/health.pb.h"
#include "grpc/reflection/v1alpha/reflection.grpc.pb.h"
#include "server/stream.h"

namespace fairshare {
namespace {

namespace reflection = grpc::reflection::v1alpha;
using google::protobuf::DescriptorPool;
using google::protobuf::FileDescriptor;
using Question = reflection::ServerReflectionRequest;
using Reply = reflection::ServerReflectionResponse;
using ReflectionReactor = grpc::ServerBidiReactor<Question, Reply>;

constexpr std::array kServices = {
    "fairshare.v1.AdminService",  "fairshare.v1.AppService",
    "fairshare.v1.EventService",  "fairshare.v1.NodeService",
    "fairshare.v1.PlanService",   "fairshare.v1.QueryService",
    "fairshare.v1.TunnelService", "fairshare.v1.UsageService",
    "grpc.health.v1.Health",      "grpc.reflection.v1alpha.ServerReflection"};

const FileDescriptor* FileAskedFor(const Question& question) {
  const DescriptorPool& pool = *DescriptorPool::generated_pool();
  if (question.has_file_by_filename()) return pool.FindFileByName(question.file_by_filename());
  return question.has_file_containing_symbol()
             ? pool.FindFileContainingSymbol(question.file_containing_symbol())
             : nullptr;
}

void AddWithImports(const FileDescriptor& file, reflection::FileDescriptorResponse& files) {
  google::protobuf::FileDescriptorProto described;
  file.CopyTo(&described);
  files.add_file_descriptor_proto(described.SerializeAsString());
  for (int i = 0; i < file.dependency_count(); ++i) AddWithImports(*file.dependency(i), files);
}

Reply ReplyTo(const Question& question) {
  Reply reply;
  *reply.mutable_original_request() = question;
  if (question.has_list_services()) {
    for (const char* const name : kServices)
      reply.mutable_list_services_response()->add_service()->set_name(name);
  } else if (question.has_all_extension_numbers_of_type()) {
    reply.mutable_all_extension_numbers_response()->set_base_type_name(
        question.all_extension_numbers_of_type());
  } else if (const FileDescriptor* const file = FileAskedFor(question)) {
    AddWithImports(*file, *reply.mutable_file_descriptor_response());
  } else {
    reply.mutable_error_response()->set_error_code(grpc::NOT_FOUND);
    reply.mutable_error_response()->set_error_message("there is no such file or symbol");
  }
  return reply;
}

class ReflectionStream final : public Stream<ReflectionReactor, Reply>,
                               public std::enable_shared_from_this<ReflectionStream> {
 public:
  void Start(Gate& gate, const Context& context) {
    absl::StatusOr<StreamPass> pass = gate.AdmitStream(context, Access::kAnyRole);
    refusal_ = pass.status();
    if (Begin(shared_from_this(), pass.ok() ? std::move(pass) : gate.AdmitStranger())) OnFlushed();
  }

 private:
  void OnReadDone(bool ok) override {
    const bool about_health =
        FileAskedFor(question_) == grpc::health::v1::HealthCheckRequest::descriptor()->file() ||
        question_.all_extension_numbers_of_type().starts_with("grpc.health.v1.");
    if (ok && (refusal_.ok() || about_health)) {
      if (MayTake(1)) Write({ReplyTo(question_)}, /*then_flushed=*/true);
    } else {
      Close(ok ? refusal_ : absl::OkStatus());
    }
  }
  void OnFlushed() override {
    IfOpen([&] { StartRead(&question_); });
  }
  void OnOver() override {}

  absl::Status refusal_;
  Question question_;
};

class ReflectionService final : public reflection::ServerReflection::CallbackService {
 public:
  explicit ReflectionService(Gate& gate) : gate_(gate) {}

  ReflectionReactor* ServerReflectionInfo(Context* context) override {
    const auto stream = std::make_shared<ReflectionStream>();
    stream->Start(gate_, *context);
    return stream.get();
  }

 private:
  Gate& gate_;
};

}  // namespace

Endpoint MakeReflectionService(Entrance entrance) {
  return {.service = std::make_shared<ReflectionService>(entrance.gate)};
}

}  // namespace fairshare
