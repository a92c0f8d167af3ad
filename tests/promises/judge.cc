#include "promises/judge.h"

namespace fairshare {
namespace {

// Whole jobs only, were the user alone.
int MostFor(const Lab& lab, const Party& user) {
  return lab.NodesIn(user.job.pools) * kUnitsOfANode / user.job.units() * user.job.units();
}

// By Hall's theorem, all fits if no set of pools is too small for those who can use no others.
bool PoolsHaveRoom(const Lab& lab, const std::vector<double>& due, const Party& user) {
  for (unsigned set = user.job.pools; set < 1U << lab.pool_sizes.size();
       set = (set + 1) | user.job.pools) {
    double left = lab.NodesIn(set) * kUnitsOfANode;
    for (size_t i = 0; i < due.size(); ++i) {
      const Party& other = lab.parties[i];
      left -= other.is_user() && (other.job.pools & ~set) == 0 ? due[i] : 0;
    }
    if (left < 1e-9) return false;
  }
  return true;
}

// The user that the next drop goes to, or -1: at each level the lowest for its weight that has
// room.
int NextUser(const Lab& lab, const std::vector<double>& due, int place) {
  const Party& party = lab.parties[place];
  if (due[place] >= party.max) return -1;
  if (party.is_user())
    return due[place] < MostFor(lab, party) && PoolsHaveRoom(lab, due, party) ? place : -1;
  std::vector<std::pair<double, int>> children;
  for (int child = place + 1; child < std::ssize(due); ++child) {
    if (lab.parties[child].parent == place)
      children.emplace_back(due[child] / lab.parties[child].weight, child);
  }
  std::ranges::sort(children);
  for (const auto& [level, child] : children) {
    if (const int user = NextUser(lab, due, child); user >= 0) return user;
  }
  return -1;
}

}  // namespace

std::vector<double> DueOf(const Lab& lab) {
  const double drop = lab.NodesIn(~0U) > 32 ? 1.0 / 16 : 1.0 / 128;
  std::vector<double> due(lab.parties.size());
  for (int user = NextUser(lab, due, 0); user >= 0; user = NextUser(lab, due, 0)) {
    for (int at = user; at >= 0; at = lab.parties[at].parent) due[at] += drop;
  }
  return due;
}

}  // namespace fairshare
