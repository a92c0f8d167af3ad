// A layer that includes the one beside it.
#include "scheduler/placement/room.h"
