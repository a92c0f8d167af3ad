// Daemons that share a store in etcd take turns at it. The others follow its journal.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "store/etcd/options.h"
#include "store/succession.h"

namespace fairshare {

// It gets only the tokens and the signing key, and may refuse the cluster.
using OnTokens = std::function<absl::Status(Stored)>;

// `directory` is told how far the journal has been followed. `address` is where callers reach this
// daemon. Each Try that another wins follows the journal to its end, and fails with StandingBy. It
// must outlive its tenures.
std::unique_ptr<Succession> EtcdSuccession(EtcdOptions options, const DataDirectory& directory,
                                           std::string address, OnTokens on_tokens);

}  // namespace fairshare
