#include "packet/pfabric.h"

#include "system/failure.h"

namespace offpath::packet {

PFabricQueue::PFabricQueue(std::size_t capacity) {
  require_range("a scheduler's capacity", capacity, 1, 1U << 24U);
  spare_nodes_.resize(2 * capacity);
  for (Tree::node_type& node : spare_nodes_) node = by_flow_.extract(by_flow_.emplace().first);
}

void PFabricQueue::plant(Tree& tree, const Tree::key_type& key, const Packet& packet) noexcept {
  Tree::node_type& node = spare_nodes_.back();
  node.key() = key;
  node.mapped() = packet;
  tree.insert(std::move(node));
  spare_nodes_.pop_back();
}

PFabricQueue::Packet PFabricQueue::remove(Tree::const_iterator of_flow) noexcept {
  const Packet packet = of_flow->second;
  spare_nodes_.push_back(by_urgency_.extract({packet.remaining, of_flow->first.second}));
  spare_nodes_.push_back(by_flow_.extract(of_flow));
  return packet;
}

std::optional<PFabricQueue::Packet> PFabricQueue::push(const Packet& packet) noexcept {
  std::optional<Packet> dropped;
  if (spare_nodes_.empty()) {
    const auto& [key, least_urgent] = *by_urgency_.rbegin();
    if (packet.remaining >= least_urgent.remaining) return packet;
    dropped = remove(by_flow_.find({least_urgent.flow, key.second}));
  }
  plant(by_urgency_, {packet.remaining, arrivals_}, packet);
  plant(by_flow_, {packet.flow, arrivals_}, packet);
  ++arrivals_;
  return dropped;
}

std::optional<PFabricQueue::Packet> PFabricQueue::pop() noexcept {
  if (by_urgency_.empty()) return std::nullopt;
  return remove(by_flow_.lower_bound({by_urgency_.begin()->second.flow, 0}));
}

}  // namespace offpath::packet
