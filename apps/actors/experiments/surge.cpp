#include "experiments/surge.h"

#include "load/arrivals.h"

namespace offpath::actor {
namespace {

enum class Errand : std::uint32_t { work, check_memory };

struct Chore {
  std::uint64_t number = 0;
  Nanos due = 0;
  std::uint64_t is_on_host = 0;
};

struct Labourer {
  struct State {
    ObjectId memory = ObjectId::none;
    std::uint64_t chores = 0;
  };

  /// Calls `visit(word, what it should be)`.
  template <class Visit>
  static void for_each_word(Context& context, const State& own, Visit visit) {
    const std::span<std::byte> bytes = context.bytes(own.memory);
    SeededRandom random(context.self().number);
    for (auto& word : std::span(reinterpret_cast<std::uint64_t*>(bytes.data()), bytes.size() / 8)) {
      visit(word, random.next());
    }
  }

  void init(Context& context, State& own) const {
    own.memory = context.allocate(memory_bytes);
    for_each_word(context, own, [](std::uint64_t& word, std::uint64_t right) { word = right; });
  }

  void on_message(Context& context, State& own, const Message& message) const {
    Chore chore = message.as<Chore>().value_or(Chore{});
    if (chore.number != own.chores++)
      fail("request {} came in place of {}", chore.number, own.chores - 1);
    if (static_cast<Errand>(message.type) == Errand::work) {
      PollerClock().spend(work);
    } else {
      for_each_word(context, own, [](std::uint64_t word, std::uint64_t right) {
        if (word != right) fail("its memory has changed");
      });
    }
    chore.is_on_host = context.place() == Place::host ? 1 : 0;
    post(context, message.from, message.type, chore);
  }

  std::size_t memory_bytes;
  Nanos work;
};

class SurgeDriver {
 public:
  SurgeDriver(Client& client, const Surge& surge)
      : client_(client),
        surge_(surge),
        sent_(surge.actors),
        heard_(surge.actors),
        bins_(surge.bins) {}

  std::vector<SurgeBin> run() {
    check_memory();
    start_ = now();
    SeededRandom random(1);
    for (std::size_t stage = 0; stage < surge_.rates.size(); ++stage) {
      const Nanos begins = start_ + static_cast<Nanos>(stage) * surge_.stage;
      for (Arrivals arrivals(surge_.rates[stage], surge_.stage, stage); arrivals.left() > 0;) {
        for (const Nanos time = now(); arrivals.left() > 0 && begins + arrivals.due() <= time;
             arrivals.advance()) {
          ask(random.next() % surge_.actors, Errand::work, begins + arrivals.due());
        }
        listen();
      }
    }
    check_memory();
    return std::move(bins_);
  }

 private:
  void ask(std::size_t actor, Errand errand, Nanos due) {
    const Chore chore{sent_[actor]++, due};
    client_.send({1, static_cast<std::uint16_t>(actor + 1)}, static_cast<std::uint32_t>(errand),
                 bytes_in(chore));
  }

  void listen() {
    client_.poll([&](const Message& message) {
      const std::optional<Chore> chore = message.as<Chore>();
      const std::size_t actor = message.from.number - std::size_t{1};
      if (!chore || actor >= surge_.actors || chore->number != heard_[actor]++) {
        fail("an answer of actor {} was lost, doubled or out of order", message.from.number);
      }
      if (static_cast<Errand>(message.type) != Errand::work) return;
      const double span =
          static_cast<double>(surge_.stage) * static_cast<double>(surge_.rates.size());
      const auto bin =
          static_cast<std::size_t>(static_cast<double>(chore->due - start_) / span * bins_.size());
      SurgeBin& its = bins_[std::min(bin, bins_.size() - 1)];
      its.latencies.record(now() - chore->due);
      its.on_host += chore->is_on_host;
    });
  }

  void check_memory() {
    for (std::size_t actor = 0; actor < surge_.actors; ++actor) ask(actor, Errand::check_memory, 0);
    while (heard_ != sent_) listen();
  }

  Client& client_;
  const Surge& surge_;
  std::vector<std::uint64_t> sent_;
  std::vector<std::uint64_t> heard_;
  std::vector<SurgeBin> bins_;
  Nanos start_ = 0;
};

}  // namespace

void spawn_surge(Runtime& runtime, const Surge& surge, const Placing& placing) {
  for (std::size_t i = 1; i <= surge.actors; ++i) {
    const ActorOptions options{.name = text("worker-{}", i),
                               .quota_bytes = surge.memory_bytes + 4096,
                               .time_limit = kAppTimeLimit};
    runtime.spawn<Labourer>(i, placing(options), surge.memory_bytes, surge.work);
  }
}

std::vector<SurgeBin> drive_surge(Client& client, const Surge& surge) {
  if (surge.bins == 0 || surge.actors == 0) fail("a surge needs actors and bins");
  return SurgeDriver(client, surge).run();
}

}  // namespace offpath::actor
