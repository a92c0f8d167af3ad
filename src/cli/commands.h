// Each of these is in the file of its name, and adds one command or group of commands.
#pragma once

#include "cli/command.h"

namespace fairshare {

void AddServe(CliCommand& root);
void AddAgent(CliCommand& root);
void AddKube(CliCommand& root);
void AddDev(CliCommand& root);
void AddRun(CliCommand& root);
void AddAttach(CliCommand& root);
void AddLogs(CliCommand& root);
void AddWait(CliCommand& root);
void AddRerun(CliCommand& root);
void AddQueues(CliCommand& root);
void AddApps(CliCommand& root);
void AddAllocations(CliCommand& root);
void AddNodes(CliCommand& root);
void AddNode(CliCommand& root);
void AddDemand(CliCommand& root);
void AddAudit(CliCommand& root);
void AddSubmit(CliCommand& root);
void AddCancel(CliCommand& root);
void AddConfig(CliCommand& root);
void AddConfigImport(CliCommand& config_group);
void AddSimulate(CliCommand& root);
void AddDrive(CliCommand& root);
void AddReplay(CliCommand& root);
void AddConfigPlan(CliCommand& config_group);
void AddUsers(CliCommand& root);
void AddUsage(CliCommand& root);
void AddExplain(CliCommand& root);
void AddEvents(CliCommand& root);
void AddUpdate(CliCommand& root);
void AddMove(CliCommand& root);
void AddToken(CliCommand& root);
void AddUser(CliCommand& root);
void AddTls(CliCommand& root);
void AddBackup(CliCommand& root);
void AddRestore(CliCommand& root);
void AddHold(CliCommand& root);
void AddRequeue(CliCommand& root);
void AddSignal(CliCommand& root);
void AddExec(CliCommand& root);
void AddForward(CliCommand& root);
void AddHistory(CliCommand& root);
void AddBooking(CliCommand& root);
void AddDescribe(CliCommand& root);
void AddWhoAmI(CliCommand& root);

}  // namespace fairshare
