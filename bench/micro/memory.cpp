#include "offpath/memory.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "micro/workload.h"
#include "system/alignment.h"
#include "system/failure.h"
#include "system/random.h"

namespace offpath::micro {
namespace {

struct alignas(kCacheLine) Line {
  std::array<std::uint64_t, kCacheLine / sizeof(std::uint64_t)> words;
};

/// A thread's share of the working set.
class OnMemory : public Workload {
 public:
  explicit OnMemory(const Settings& settings)
      : memory_(settings.working_set_bytes / settings.threads()),
        lines_(reinterpret_cast<Line*>(memory_.bytes().data()),
               memory_.bytes().size() / kCacheLine) {
    if (lines_.size() < 2) fail("the working set is too small for so many threads");
  }

  [[nodiscard]] std::map<std::string, std::string> facts() const override {
    return {{"huge_pages", memory_.on_huge_pages() ? "true" : "false"}};
  }

 private:
  Memory memory_;

 protected:
  std::span<Line> lines_;
};

/// Each load gives the address of the next, along one random cycle through all the lines.
class PointerChase final : public OnMemory {
 public:
  explicit PointerChase(const Settings& settings) : OnMemory(settings), at_(lines_.data()) {
    for (std::size_t line = 0; line < lines_.size(); ++line) {
      lines_[line].words[0] = reinterpret_cast<std::uintptr_t>(&lines_[line]);
    }
    // Sattolo's shuffle, which always leaves a single cycle.
    SeededRandom random(1);
    for (std::size_t line = lines_.size() - 1; line > 0; --line) {
      std::swap(lines_[line].words[0], lines_[random.next() % line].words[0]);
    }
    // The caches are left as the chase will keep them, and not as the shuffle did.
    at_ = after(at_, std::min(2 * lines_.size(), kSettlingLoads));
  }

  Step step() noexcept override {
    at_ = after(at_, kLoads);
    return {kLoads, 0};
  }

  /// As far as that is quick to see, the cycle is no shorter than the working set.
  [[nodiscard]] bool is_right() const override {
    const Line* at = at_;
    const std::size_t others = std::min(lines_.size() - 1, kCheckedLoads);
    for (std::size_t load = 0; load < others; ++load) {
      if ((at = after(at, 1)) == at_) return false;
    }
    return true;
  }

 private:
  static constexpr std::size_t kLoads = 1024;
  static constexpr std::size_t kSettlingLoads = 1U << 20U;
  static constexpr std::size_t kCheckedLoads = 1U << 16U;

  static const Line* after(const Line* line, std::size_t loads) noexcept {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is the data.
    while (loads-- > 0) line = reinterpret_cast<const Line*>(line->words[0]);
    return line;
  }

  const Line* at_;
};

/// Goes round some lines in pieces, so that a step is short whatever the working set.
class Sweep {
 public:
  explicit Sweep(std::span<Line> lines) : lines_(lines) {}

  /// Calls `visit` with runs of lines, `kLines` in all. An op is a line.
  Workload::Step step(auto visit) noexcept {
    for (std::size_t left = kLines; left > 0;) {
      const std::span<Line> run = lines_.subspan(at_, std::min(left, lines_.size() - at_));
      visit(run);
      // Keeps the compiler from merging passes.
      asm volatile("" ::: "memory");
      left -= run.size();
      at_ = at_ + run.size() == lines_.size() ? 0 : at_ + run.size();
    }
    visited_ += kLines;
    return {kLines, kCacheLine};
  }

  [[nodiscard]] std::uint64_t visited() const { return visited_; }
  [[nodiscard]] std::span<Line> touched() const {
    return lines_.first(std::min<std::size_t>(visited_, lines_.size()));
  }

 private:
  static constexpr std::size_t kLines = 4096;

  std::span<Line> lines_;
  std::size_t at_ = 0;
  std::uint64_t visited_ = 0;
};

constexpr Line kPattern{{1, 2, 3, 4, 5, 6, 7, 8}};

bool has_pattern(std::span<const Line> lines) {
  return std::ranges::all_of(lines, [](const Line& line) { return line.words == kPattern.words; });
}

class Read final : public OnMemory {
 public:
  explicit Read(const Settings& settings) : OnMemory(settings) {
    std::ranges::fill(lines_, kPattern);
  }

  Step step() noexcept override {
    return sweep_.step([this](std::span<const Line> run) {
      Line sums = sums_;
      for (const Line& line : run) {
        for (std::size_t at = 0; at < sums.words.size(); ++at) sums.words[at] += line.words[at];
      }
      sums_ = sums;
    });
  }

  [[nodiscard]] bool is_right() const override {
    return std::ranges::equal(sums_.words, kPattern.words, [this](auto sum, auto word) {
      return sum == word * sweep_.visited();
    });
  }

 private:
  Sweep sweep_{lines_};
  Line sums_{};
};

/// With ordinary stores: `memset` may clear lines without fetching them, which few programs can.
class Write final : public OnMemory {
 public:
  using OnMemory::OnMemory;

  Step step() noexcept override {
    return sweep_.step([](std::span<Line> run) { std::ranges::fill(run, kPattern); });
  }

  [[nodiscard]] bool is_right() const override { return has_pattern(sweep_.touched()); }

 private:
  Sweep sweep_{lines_};
};

/// From one half to the other. A byte counts once.
class Copy final : public OnMemory {
 public:
  explicit Copy(const Settings& settings) : OnMemory(settings) {
    std::ranges::fill(lines_.subspan(half_), kPattern);
  }

  Step step() noexcept override {
    return sweep_.step([this](std::span<Line> run) {
      std::memcpy(run.data(), run.data() + half_, run.size_bytes());
    });
  }

  [[nodiscard]] bool is_right() const override { return has_pattern(sweep_.touched()); }

 private:
  std::size_t half_ = lines_.size() / 2;
  Sweep sweep_{lines_.first(half_)};
};

}  // namespace

std::vector<Benchmark> memory_benchmarks() {
  return {{"memory-latency", make<PointerChase>},
          {"memory-read", make<Read>},
          {"memory-write", make<Write>},
          {"memory-copy", make<Copy>}};
}

}  // namespace offpath::micro
