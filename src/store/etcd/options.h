// Where a store is in etcd.
#pragma once

#include <string>
#include <vector>

#include "absl/time/time.h"
#include "api/channel_options.h"

namespace fairshare {

struct EtcdOptions {
  std::vector<std::string> members;  // HOST:PORT.
  ChannelOptions channel;
  std::string prefix = "/fairshare/";  // It ends in a slash.
  absl::Duration lease = absl::Seconds(3);
  // Compaction in etcd drops the history of every key, other programs' too.
  bool compacts = true;
};

}  // namespace fairshare
