// The API's messages as tables.
#pragma once

#include <string>

#include "cli/cells.h"
#include "fairshare/v1/query_service.pb.h"
#include "fairshare/v1/report.pb.h"
#include "fairshare/v1/types.pb.h"
#include "resources/kind_table.h"

namespace fairshare {

// A tree, with usage against fair share.
std::string QueuesView(const Messages<v1::Queue>& queues, const KindTable& kinds);
// A tree of the settings alone.
// Delivered against due. Only the users who share a leaf with another are listed.
std::string OverTimeView(const Messages<v1::Queue>& queues, const Messages<v1::Account>& users,
                         const KindTable& kinds);
std::string SettingsView(const Messages<v1::Queue>& queues, const KindTable& kinds);
std::string AppsView(const std::vector<const v1::App*>& apps, const KindTable& kinds);
std::string NodeNote(const v1::Node& node, const KindTable& kinds);
std::string FailuresView(const Messages<v1::Failure>& failures);
std::string AllocationsView(const Messages<v1::Allocation>& allocations, const KindTable& kinds);
std::string NodesView(const Messages<v1::Node>& nodes, const KindTable& kinds);
std::string DemandView(const Messages<v1::UnmetDemand>& demand, const KindTable& kinds);
// "app 7 (train) is running in root.lab: 4 running, 2 pending".
std::string AppLine(const v1::App& app);
std::string ExplanationView(const v1::App& app, const Messages<v1::Reason>& reasons,
                            const Messages<v1::Failure>& failures = {});
std::string SummaryView(const v1::Summary& summary, const KindTable& kinds);
std::string ReportView(const v1::Report& report, const KindTable& kinds);

}  // namespace fairshare
