#include "packet/prefix_trie.h"

#include <algorithm>

#include "system/failure.h"

namespace offpath::packet {

PrefixTrie::PrefixTrie(std::span<const Route> routes) : entries_(1U << 16U, kNoRoute) {
  // Each route adds at most two nodes, whose places must stay below kChild.
  require_range("the number of routes", routes.size(), 0, 4'000'000);
  std::vector<Route> shortest_first(routes.begin(), routes.end());
  std::stable_sort(shortest_first.begin(), shortest_first.end(),
                   [](const Route& a, const Route& b) { return a.length < b.length; });
  for (const Route& route : shortest_first) {
    require_range("a prefix's length", route.length, 0, 32);
    require_range("a next hop", route.next_hop, 0, kNoRoute - 1);
    add(route);
  }
}

/// No longer prefix has been added, so the entries that it covers have no children.
void PrefixTrie::add(const Route& route) {
  std::size_t at = route.prefix >> 16U;
  unsigned resolved = 16;
  for (; resolved < route.length; resolved += 8) {
    if (const std::uint32_t inherited = entries_[at]; inherited < kChild) {
      entries_[at] = kChild + entries_.size();
      entries_.resize(entries_.size() + 256, inherited);
    }
    at = entries_[at] - kChild + (route.prefix >> (24 - resolved) & 0xffU);
  }
  const std::size_t covered = std::size_t{1} << (resolved - route.length);
  std::fill_n(&entries_[at - at % covered], covered, route.next_hop);
}

}  // namespace offpath::packet
