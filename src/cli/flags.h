// The flags that several commands share.
#pragma once

#include <functional>
#include <string>

#include "api/client.h"
#include "base/files.h"
#include "cli/command.h"
#include "client/daemon_choice.h"
#include "fairshare/v1/types.pb.h"
#include "scheduler/model/specs.h"

namespace fairshare {

// -o table|json|yaml
class OutputFlag {
 public:
  void AddTo(CliCommand& command, const std::string& names = "-o,--output");
  // Refuses what is no format.
  absl::Status Set(const std::string& text);
  bool is_table() const { return format_ == "table"; }
  // Before AddTo. The `table` function must then give CSV when is_csv().
  void AllowCsv() { allows_csv_ = true; }
  bool is_csv() const { return format_ == "csv"; }
  bool is_yaml() const { return format_ == "yaml"; }
  // `table` is called only for the table format.
  void Print(const google::protobuf::Message& message,
             const std::function<std::string()>& table) const;

 private:
  std::string format_ = "table";
  bool allows_csv_ = false;
};

// How to reach the daemon.
class ServerFlags : public DaemonChoice {
 public:
  void AddTo(CliCommand& command);
};

// Both of the above.
struct QueryFlags {
  void AddTo(CliCommand& command) {
    output.AddTo(command);
    server.AddTo(command);
  }

  OutputFlag output;
  ServerFlags server;
};

// Reads "key=value,key=value".
CliCommand::Reader IntoLabels(google::protobuf::Map<std::string, std::string>& labels);

// Reads "a,b".
CliCommand::Reader IntoNames(google::protobuf::RepeatedPtrField<std::string>& names);

// Reads "running,pending" as values of an enum whose names end so.
CliCommand::Reader IntoStates(google::protobuf::RepeatedField<int>& states,
                              const google::protobuf::EnumDescriptor& type);

// Reads "key=a|b,key!=c".
CliCommand::Reader IntoSelector(Selector& selector);
// "cpu=4,gpu=1". It asks the daemon only about kinds that are not built in.
absl::StatusOr<NamedAmounts> ParseResources(const std::string& text, Client& client);
absl::StatusOr<int64_t> ParsePriority(const std::string& text);

// "3,5-9", up to the limit on listed indexes.
absl::StatusOr<std::vector<int64_t>> ParseIndexes(const std::string& text);

// The text of a queue file that is valid and fits in a message. Errors then name the right file.
absl::StatusOr<std::string> ReadQueueFileToSend(const std::string& path);

}  // namespace fairshare
