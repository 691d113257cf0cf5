#include "tree/tree_writer.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "system/failure.h"

namespace offpath::active {
namespace {

static_assert(sizeof(tree_node) == 1024);
constexpr std::uint32_t kHalf = TREE_FANOUT / 2;

tree_node empty_node(std::uint32_t level) noexcept {
  tree_node node{0, level, 0, TREE_NO_KEY, 0, {}, {}};
  std::ranges::fill(node.keys, TREE_NO_KEY);
  return node;
}

void insert_into(tree_node& node, std::size_t place, std::uint64_t key,
                 std::uint64_t value) noexcept {
  for (std::uint64_t* column : {node.keys, node.values}) {
    std::copy_backward(column + place, column + node.count, column + node.count + 1);
  }
  node.keys[place] = key;
  node.values[place] = value;
  ++node.count;
}

}  // namespace

std::size_t TreeWriter::bytes_for(std::uint64_t keys) noexcept {
  return (keys / (kHalf - 1) + 32) * sizeof(tree_node);
}

TreeWriter::TreeWriter(std::span<std::byte> region)
    : nodes_(reinterpret_cast<tree_node*>(region.data()), region.size() / sizeof(tree_node)) {
  if (nodes_.empty()) fail("a tree needs room for a node");
  publish(0, empty_node(0));
}

void TreeWriter::publish(std::size_t number, tree_node node) noexcept {
  node.check = tree_check_of(&node);
  // A node that it points to is there before it.
  std::atomic_thread_fence(std::memory_order_release);
  nodes_[number] = node;
}

void TreeWriter::put(std::uint64_t key, std::uint64_t value) {
  if (key == TREE_NO_KEY) fail("the largest number is no key");
  if (used_ + levels() + 1 > nodes_.size()) fail("the tree's region is full");
  put_below(0, {key, value});
}

std::optional<TreeWriter::Entry> TreeWriter::put_below(std::size_t number, Entry entry) {
  const tree_node& node = nodes_[number];
  const std::size_t after =
      std::upper_bound(node.keys, node.keys + node.count, entry.key) - node.keys;
  if (node.level > 0) {
    const std::optional<Entry> neighbour = put_below(node.values[after - 1] / sizeof node, entry);
    return neighbour ? add_to(number, after, *neighbour) : std::nullopt;
  }
  if (after == 0 || node.keys[after - 1] != entry.key) return add_to(number, after, entry);
  tree_node changed = node;
  changed.values[after - 1] = entry.value;
  publish(number, changed);
  return std::nullopt;
}

std::optional<TreeWriter::Entry> TreeWriter::add_to(std::size_t number, std::size_t place,
                                                    Entry entry) {
  tree_node left = nodes_[number];
  if (left.count < TREE_FANOUT) {
    insert_into(left, place, entry.key, entry.value);
    publish(number, left);
    return std::nullopt;
  }
  tree_node right = empty_node(left.level);
  std::swap_ranges(left.keys + kHalf, left.keys + TREE_FANOUT, right.keys);
  std::swap_ranges(left.values + kHalf, left.values + TREE_FANOUT, right.values);
  left.count = right.count = kHalf;
  insert_into(place <= kHalf ? left : right, place <= kHalf ? place : place - kHalf, entry.key,
              entry.value);
  const Entry neighbour{right.keys[0], used_ * sizeof right};
  right.end = std::exchange(left.end, neighbour.key);
  right.right = std::exchange(left.right, neighbour.value);
  publish(used_++, right);
  if (number != 0) {
    publish(number, left);
    return neighbour;
  }
  tree_node root = empty_node(left.level + 1);
  insert_into(root, 0, 0, used_ * sizeof left);
  insert_into(root, 1, neighbour.key, neighbour.value);
  publish(used_++, left);
  publish(0, root);
  return std::nullopt;
}

}  // namespace offpath::active
