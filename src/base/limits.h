// Every bound on input and on what is remembered. docs/limits.md lists them for users.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fairshare::limits {

inline constexpr int kResourceKinds = 16;
inline constexpr size_t kKindSets = 1024;
inline constexpr int kTreeDepth = 32;
inline constexpr size_t kQueues = 200'000;
inline constexpr size_t kNodes = 500'000;
inline constexpr size_t kLiveApps = 1'000'000;
inline constexpr size_t kRequestsPerApp = 100'000;
inline constexpr int64_t kAllocationsPerRequest = 10'000'000;
inline constexpr int64_t kGangSize = 200'000;
inline constexpr size_t kListedIndexes = 100'000;
inline constexpr int32_t kRetries = 1000;
inline constexpr size_t kDependencies = 100'000;
inline constexpr size_t kBookings = 100;
inline constexpr int kGatheredMembers = 1000;
inline constexpr size_t kFileBytes = size_t{64} << 20;
// Counted by their separators, before anything is parsed.
inline constexpr size_t kQueueFileValues = 2'000'000;
inline constexpr size_t kYamlValues = 5'000'000;
inline constexpr int64_t kLogBytes = int64_t{4} << 30;  // Of a workload log, unpacked.
inline constexpr size_t kLogLineBytes = 65'536;
inline constexpr size_t kLoggedJobs = kLiveApps;
inline constexpr size_t kEntityBytes = size_t{1} << 20;
// Half the range of a lane, so that adding two checked totals cannot overflow.
inline constexpr int64_t kTotalUnits = int64_t{1} << 62;

inline constexpr size_t kNameBytes = 253;
inline constexpr size_t kLabels = 64;
inline constexpr size_t kGroups = 256;
inline constexpr size_t kLimitsPerQueue = 10'000;
inline constexpr size_t kRoutingRules = 1000;
inline constexpr size_t kSelectorValues = 10'000;
inline constexpr size_t kSelectorMatches = 5'000'000;
inline constexpr int kHighestPort = 65'535;
inline constexpr int64_t kPortsPerAllocation = 256;
inline constexpr size_t kPortRanges = 1024;
inline constexpr size_t kDevices = 1024;
inline constexpr size_t kVolumes = 64;
inline constexpr size_t kReservations = 64;
inline constexpr size_t kHolds = 4096;
inline constexpr size_t kCommandBytes = size_t{1} << 20;
inline constexpr double kLeastWeight = 0.001;
inline constexpr double kGreatestWeight = 1'000'000;
inline constexpr int32_t kPriority = 1'000'000;
inline constexpr int64_t kDurationDays = 36'500;

inline constexpr uint64_t kReportedAllocationId = uint64_t{1} << 52;
inline constexpr int kMessageBytes = 16 << 20;
inline constexpr int kCallsPerConnection = 16'384;
inline constexpr int kNodesPerMessage = 10'000;
inline constexpr int kPageSize = 1000;
// Well under the 4 MiB that a client takes by default.
inline constexpr size_t kPageBytes = size_t{1} << 20;
inline constexpr size_t kLogPieceBytes = size_t{256} << 10;
inline constexpr size_t kLogQueriesPerNode = 1024;
inline constexpr size_t kLastOutputBytes = 1024;
inline constexpr size_t kQueuedCalls = 16'384;

inline constexpr size_t kTokens = 600'000;
inline constexpr size_t kNodePatterns = 1024;
// For each token. One node token may speak for a whole cluster.
inline constexpr int64_t kOpenStreams = 1024;
inline constexpr int64_t kOpenNodeStreams = kNodes;

// One user's part of the bounds that all share. An admin token passes them.
namespace of_user {
inline constexpr size_t kLiveApps = 100'000;
inline constexpr size_t kRequests = 200'000;
inline constexpr size_t kBytes = size_t{64} << 20;  // For live apps, and again for ended ones.
inline constexpr int64_t kDemandUnits = int64_t{1} << 56;
inline constexpr size_t kKindSets = 64;
inline constexpr size_t kSelectors = 1000;
inline constexpr size_t kSelectorMatches = 1'000'000;
inline constexpr size_t kCreatedQueues = 1000;
inline constexpr size_t kHolds = 1024;
inline constexpr size_t kLogQueriesPerNode = 256;
inline constexpr size_t kPlanBytes = size_t{1} << 20;  // Beyond the size of the file in force.
}  // namespace of_user

inline constexpr size_t kEndedApps = 100'000;
inline constexpr size_t kEndedAllocations = 200'000;
inline constexpr size_t kAbsentPasts = 20'000;
inline constexpr size_t kLostNodes = 10'000;
inline constexpr size_t kEvents = 100'000;

inline constexpr unsigned kHttpConnections = 512;
inline constexpr unsigned kHttpConnectionsPerAddress = 256;
inline constexpr size_t kHttpRequestBytes = size_t{32} << 10;
// Queues with series of their own in /metrics.
inline constexpr size_t kMeteredFileQueues = 20'000;
inline constexpr size_t kMeteredCreatedQueues = 200;
inline constexpr size_t kPlottedQueues = 1000;

}  // namespace fairshare::limits
