#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "functions/btree.h"

namespace offpath::active {

/// The one thread that inserts into a tree, while others look keys up.
class TreeWriter {
 public:
  /// A region of this size has room for so many keys.
  static std::size_t bytes_for(std::uint64_t keys) noexcept;

  /// It starts an empty tree there. Both throw `Error`.
  explicit TreeWriter(std::span<std::byte> region);
  void put(std::uint64_t key, std::uint64_t value);

  [[nodiscard]] std::uint32_t levels() const noexcept { return nodes_[0].level + 1; }

 private:
  struct Entry {
    std::uint64_t key;
    std::uint64_t value;
  };

  /// Returns the new neighbour, if the node has split.
  std::optional<Entry> put_below(std::size_t number, Entry entry);
  std::optional<Entry> add_to(std::size_t number, std::size_t place, Entry entry);
  void publish(std::size_t number, tree_node node) noexcept;

  std::span<tree_node> nodes_;
  std::size_t used_ = 1;
};

}  // namespace offpath::active
