#pragma once

#include "actor/node.h"
#include "structures/packing.h"
#include "system/random.h"

namespace offpath::test {

using actor::ActorId;
using actor::Place;
using actor::Report;
using actor::Runtime;

/// Groups of nodes in one thread, on a clock of its own. Each step runs a node, or an actor that
/// blocks, picked at random.
class World {
 public:
  static constexpr Nanos kPatience = 200 * kMillisecond;
  static constexpr Nanos kStep = 40 * kMicrosecond;

  using Cast = std::function<void(Runtime&, std::uint16_t group, Place)>;

  struct Shape {
    /// They are numbered from 1, and call each other. A client is a group that only calls.
    std::uint16_t groups = 1;
    std::uint16_t groups_with_soc = 1;
    Cast cast;
    double loss = 0;
    std::uint64_t seed = 1;
    /// As `set_up` takes them.
    std::string transport = "shm";
    std::string partner_transport = "shm";
    actor::Wiring wiring{};
    std::size_t threads = 1;
  };

  explicit World(Shape shape);
  ~World();

  static Nanos time() noexcept;
  SeededRandom& random() noexcept { return random_; }

  Runtime& add_client(std::uint16_t group);
  Runtime* node(std::uint16_t group, Place place);
  void kill(std::uint16_t group, Place place);
  void revive(std::uint16_t group, Place place);

  void pause(std::uint16_t group, Place place, Nanos duration);

  void step();
  void run_for(Nanos duration);
  /// False if it has not come about within that time.
  bool run_until(const std::function<bool()>& is_so, Nanos longest = 5 * kSecond);
  std::optional<actor::Message> await(Runtime& client, Nanos longest = 5 * kSecond);

  void move_any();

  /// In each round it mends all, waits until `work` has brought some progress, and then kills, cuts
  /// off or pauses some nodes, mostly those of the group that `target` names. `work` runs at every
  /// step, and returns the progress so far. Actors move all the while. It ends with all mended.
  void torment(int rounds, const std::function<std::size_t()>& work,
               const std::function<std::uint16_t()>& target);

  [[nodiscard]] std::size_t count(Report::Kind kind) const;
  /// The texts of that kind.
  [[nodiscard]] std::string told(Report::Kind kind) const;

 private:
  /// No other program is given it while its node is dead.
  struct KeptPort {
    KeptPort();

    FileDescriptor socket;
    std::uint16_t number;
  };
  struct Seat {
    std::uint16_t group = 0;
    Place place = Place::host;
    KeptPort port;
    KeptPort partner_port;
    std::unique_ptr<Runtime> runtime;
    std::vector<std::unique_ptr<actor::Worker>> workers;
    /// What it sends on these links waits.
    std::uint64_t cut_peers = 0;
    bool is_cut_from_partner = false;
    Nanos paused_until = 0;
    Nanos disk_busy_until = 0;
  };

  Seat& seat(std::uint16_t group, Place place);
  void open(Seat& its);
  void start(Seat& its);
  void strike(std::uint16_t group);
  void mend_all();

  Shape shape_;
  SeededRandom random_;
  actor::RuntimeOptions near_;
  actor::RuntimeOptions far_;
  std::vector<std::unique_ptr<Seat>> seats_;
  std::vector<Report> reports_;
  Nanos power_fails_ = actor::kNever;
};

/// For an application's actors, which only the test moves.
inline actor::ActorOptions unmoving(actor::ActorOptions options) {
  options.moves = false;
  return options;
}

}  // namespace offpath::test
