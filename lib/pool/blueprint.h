#pragma once

#include <set>

#include "accel/selection.h"
#include "pool/burst.h"
#include "pool/store.h"

namespace offpath::pool {

/// All that a core needs to build a pipeline.
struct Recipe {
  /// Empty for a pipeline of one stage that does nothing, by which paths are measured.
  std::string name;
  std::map<std::string, std::string> settings{};
  std::uint64_t salt = 0;
};

/// What a node builds pipelines with.
struct Workshop {
  Catalogue catalogue;
  /// As for `accel::open`.
  std::vector<std::string> cards{};
};

/// A pipeline, as one core has built it. One thread at a time may use it.
class Blueprint {
 public:
  static constexpr std::size_t kMostStages = 16;

  struct Stage {
    std::string name;
    /// The table of its flows' states.
    std::optional<std::uint32_t> flows{};
    std::function<void(std::span<Packet* const>)> work{};
    std::optional<accel::Options> offload{};
    accel::Selected accelerator{};
  };

  /// With `only`, no other stage can run. Throws `Error`.
  Blueprint(const Workshop& workshop, Recipe recipe, std::uint32_t writer = 0,
            std::optional<std::size_t> only = {});
  Blueprint(const Blueprint&) = delete;
  Blueprint& operator=(const Blueprint&) = delete;

  [[nodiscard]] const Recipe& recipe() const noexcept { return recipe_; }
  [[nodiscard]] const std::vector<Stage>& stages() const noexcept { return stages_; }
  [[nodiscard]] bool takes_sockets() const noexcept { return takes_sockets_; }
  /// By `Reason`.
  [[nodiscard]] const std::vector<std::string>& reasons() const noexcept { return reasons_; }
  [[nodiscard]] const std::vector<std::string>& warnings() const noexcept { return warnings_; }
  [[nodiscard]] Store& store() noexcept { return store_; }
  [[nodiscard]] Figures figures() const { return report_ ? report_() : Figures(); }

  /// Throws what the stage throws.
  void run(std::size_t stage, Burst& burst, Mask packets);

 private:
  friend class Pipeline;

  Recipe recipe_;
  std::set<std::string> settings_read_;
  Store store_;
  std::vector<Stage> stages_;
  std::vector<std::string> reasons_{"passed",   "truncated",  "not_ipv4", "malformed", "fragment",
                                    "too_long", "table_full", "lost",     "unsent"};
  std::vector<std::string> warnings_;
  std::function<Figures()> report_;
  bool takes_sockets_ = false;
};

}  // namespace offpath::pool
