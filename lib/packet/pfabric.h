#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

namespace offpath::packet {

/// The packet scheduler kernel: pFabric's queue, on binary search trees, for one thread.
///
/// It serves the flow that has the most urgent packet, and of that flow the oldest packet, so that
/// none is reordered or starved by its own flow. It allocates only when made.
class PFabricQueue {
 public:
  struct Packet {
    std::uint64_t flow = 0;
    /// What its flow still has to send: less is more urgent. Of equals, the older is.
    std::uint64_t remaining = 0;
    /// The caller's name for it.
    std::uint64_t handle = 0;

    bool operator==(const Packet&) const = default;
  };

  explicit PFabricQueue(std::size_t capacity);

  [[nodiscard]] std::size_t size() const noexcept { return by_flow_.size(); }

  /// When full, drops the least urgent packet, which may be this one, and returns it.
  std::optional<Packet> push(const Packet& packet) noexcept;

  std::optional<Packet> pop() noexcept;

 private:
  /// The second of a key counts arrivals.
  using Tree = std::map<std::pair<std::uint64_t, std::uint64_t>, Packet>;

  void plant(Tree& tree, const Tree::key_type& key, const Packet& packet) noexcept;
  Packet remove(Tree::const_iterator of_flow) noexcept;

  Tree by_urgency_;
  Tree by_flow_;
  std::vector<Tree::node_type> spare_nodes_;
  std::uint64_t arrivals_ = 0;
};

}  // namespace offpath::packet
