#pragma once

#include <map>
#include <unordered_map>

#include "primary/journal.h"

namespace offpath::replication {

/// The numbers by which the kernel knows the entries that it has looked up.
class Nodes {
 public:
  using Number = std::uint64_t;
  static constexpr Number kRoot = 1;

  struct Node {
    /// 0 once it has lost its name.
    Number parent = 0;
    std::string name{};
    std::uint64_t lookups = 0;
    std::size_t opens = 0;
    /// An open file without a name lives on here, and on this machine only.
    FileDescriptor orphan{};
  };

  /// Both throw `Refused`. With `ESTALE`, the kernel looks the name up again.
  Node& at(Number number) {
    const auto found = nodes_.find(number);
    if (found == nodes_.end()) throw Refused{ESTALE};
    return found->second;
  }
  std::string path_of(Number number) {
    if (number == kRoot) return "";
    const Node& node = at(number);
    return child_of(path_of(node.parent), node.name);
  }

  /// Null if the kernel does not know it.
  Node* find(Number parent, const std::string& name) {
    const auto found = by_name_.find({parent, name});
    return found != by_name_.end() ? &at(found->second) : nullptr;
  }

  Number look_up(Number parent, const std::string& name) {
    const auto [found, is_new] = by_name_.try_emplace({parent, name}, last_ + 1);
    if (is_new) nodes_[++last_] = {parent, name};
    ++at(found->second).lookups;
    return found->second;
  }

  void forget(Number number, std::uint64_t lookups) {
    const auto found = nodes_.find(number);
    if (number == kRoot || found == nodes_.end() || (found->second.lookups -= lookups) > 0) return;
    by_name_.erase({found->second.parent, found->second.name});
    nodes_.erase(found);
  }

  void unname(Number parent, const std::string& name) {
    if (Node* node = find(parent, name)) node->parent = 0;
    by_name_.erase({parent, name});
  }

  /// The new name must be free.
  void rename(Number parent, const std::string& name, Number new_parent,
              const std::string& new_name) {
    auto entry = by_name_.extract({parent, name});
    if (!entry) return;
    Node& node = at(entry.mapped());
    node.parent = new_parent;
    node.name = new_name;
    by_name_[{new_parent, new_name}] = entry.mapped();
  }

 private:
  std::unordered_map<Number, Node> nodes_ = [] {
    std::unordered_map<Number, Node> root;
    root[kRoot];
    return root;
  }();
  std::map<std::pair<Number, std::string>, Number> by_name_;
  Number last_ = kRoot;
};

}  // namespace offpath::replication
