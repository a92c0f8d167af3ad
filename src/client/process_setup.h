// What every program that uses gRPC does first.
#pragma once

namespace fairshare {

void SetUpLibraries();

}  // namespace fairshare
