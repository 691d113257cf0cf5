#pragma once

#include <map>

#include "structures/packing.h"

namespace offpath::actor {

/// An application's requests, and the check of their answers. Both begin with a tag of 8 bytes,
/// which is the caller's business. Calls throw `Error` if an answer is wrong.
class Script {
 public:
  /// What comes before the measurements, what is measured, and what checks the outcome.
  enum class Part : std::uint8_t { loading, mix, audit };
  enum class Verdict : std::uint8_t { done, again };

  struct Request {
    ActorId to{};
    std::uint32_t type = 0;
    std::vector<std::byte> bytes{};
    Part part = Part::mix;
    /// The script's own.
    std::uint64_t subject = 0;

    void set(Bytes front, Bytes rest = {}) {
      bytes.assign(front.begin(), front.end());
      bytes.insert(bytes.end(), rest.begin(), rest.end());
    }
  };

  virtual ~Script() = default;

  /// Makes the part's next request. False if it has no more, which the mix always has.
  virtual bool compose(Request& request) = 0;
  virtual Verdict judge(const Message& answer, Request& request) = 0;
  /// True if the message is no answer, and has been dealt with.
  virtual bool overhear(const Message& /*message*/) { return false; }
  /// Whether a request that gets no answer may be sent again, perhaps elsewhere.
  virtual bool may_repeat(Request& /*request*/) { return false; }
  /// When a part has all its answers.
  virtual void conclude(Part /*part*/) {}

  /// Counts of what happened, by the names that the harness knows.
  std::map<std::string, std::uint64_t> tally;
};

struct KeyMix {
  std::uint64_t keys = 0;
  std::size_t value_bytes = 0;
  double skew = 0;
  /// Of a store's requests, the Puts.
  double write_share = 0;
  std::uint64_t seed = 1;
};

std::unique_ptr<Script> paxos_script(const KeyMix& mix, std::size_t replicas);
/// Each reads one account, and moves money between two others. The audit checks the total.
std::unique_ptr<Script> transfer_script(const KeyMix& mix);

/// Loading is one pass over the lines, whose rankings it keeps. The mix repeats them.
class TextScript : public Script {
 public:
  struct Rank {
    std::uint64_t pane;
    std::uint64_t count;
    std::string word;
  };

  explicit TextScript(std::size_t batch_bytes) noexcept : batch_bytes_(batch_bytes) {}

  /// In the order of their panes.
  void add_line(std::uint64_t pane, std::string_view line);
  [[nodiscard]] const std::vector<Rank>& ranks() const noexcept { return ranks_; }

  bool compose(Request& request) override;
  Verdict judge(const Message& answer, Request& request) override;
  bool overhear(const Message& message) override;
  void conclude(Part part) override;

 private:
  std::size_t batch_bytes_;
  /// `Line`s end to end, and the place of the next to be sent.
  std::vector<std::byte> lines_;
  std::size_t next_ = 0;
  std::uint64_t panes_ = 0;
  std::uint64_t passes_ = 0;
  bool keeps_ranks_ = true;
  std::vector<Rank> ranks_;
};

}  // namespace offpath::actor
