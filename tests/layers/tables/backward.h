// A layer that includes a later one, and a part of the daemon.
#include "scheduler/accounting/ledger.h"
#include "scheduler/model/app.h"
#include "store/recorder.h"
