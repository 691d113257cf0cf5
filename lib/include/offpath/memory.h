#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace offpath {

/// Zeroed, page-aligned, resident memory for a transport to register. It takes huge pages when the
/// machine has them. It must outlive every registration of it, and leaves no file behind.
class Memory {
 public:
  enum class Sharing {
    none,
    /// Other processes of this user can map it: see `Capabilities::needs_shared_memory`.
    between_processes,
  };

  /// Throws `Error` if `size` is 0 or more than can be had.
  explicit Memory(std::size_t size, Sharing sharing = Sharing::none);
  Memory(Memory&& other) noexcept;
  Memory& operator=(Memory&& other) noexcept;
  ~Memory();

  [[nodiscard]] std::span<std::byte> bytes() const noexcept;

  /// Whether it came from the pool of reserved huge pages.
  [[nodiscard]] bool on_huge_pages() const noexcept;

 private:
  struct Pages;
  std::unique_ptr<Pages> pages_;
};

}  // namespace offpath
