#include "pool/blueprint.h"

namespace offpath::pool {
namespace {

static_assert(static_cast<accel::Op>(Offload::Op::regex) == accel::Op::regex);

/// A flow's last slides.
struct Panes {
  static constexpr std::size_t kMost = 7;

  std::uint64_t newest;
  std::array<std::uint32_t, kMost> packets;
  std::array<std::uint32_t, kMost> bytes;

  void count(Packet& packet, std::uint64_t pane, std::size_t used) noexcept {
    for (std::uint64_t gone = 1;
         pane > newest && gone <= std::min<std::uint64_t>(pane - newest, used); ++gone) {
      packets[(newest + gone) % used] = bytes[(newest + gone) % used] = 0;
    }
    newest = std::max(newest, pane);
    add(packets[newest % used], 1);
    add(bytes[newest % used], packet.frame().size());
    packet.window_packets = packet.window_bytes = 0;
    for (std::size_t i = 0; i < used; ++i) {
      add(packet.window_packets, packets[i]);
      add(packet.window_bytes, bytes[i]);
    }
  }

  static void add(std::uint32_t& total, std::uint32_t more) noexcept {
    total += std::min(more, ~total);
  }
};

/// Gives a burst's jobs to an engine at once.
struct Acceleration {
  std::function<Job(const Packet&)> prepare;
  std::function<void(Packet&, std::optional<Bytes>)> finish;
  std::size_t output_bytes;
  std::vector<std::byte> outputs = std::vector<std::byte>(Burst::kPackets * output_bytes);
  std::array<accel::Job, Burst::kPackets> jobs{};
  std::array<Packet*, Burst::kPackets> owners{};

  void run(accel::Engine& engine, std::span<Packet* const> packets) {
    std::size_t count = 0;
    for (Packet* packet : packets) {
      const Job job = prepare(*packet);
      if (job.input.empty()) continue;
      jobs[count] = {job.input, std::span(outputs).subspan(count * output_bytes, output_bytes),
                     job.nonce, job.associated};
      owners[count++] = packet;
    }
    engine.run(std::span(jobs).first(count));
    for (std::size_t i = 0; i < count; ++i) {
      const Bytes output = jobs[i].output.first(jobs[i].produced);
      finish(*owners[i],
             jobs[i].status == accel::Status::ok ? std::optional(output) : std::nullopt);
    }
  }
};

}  // namespace

Blueprint::Blueprint(const Workshop& workshop, Recipe recipe, std::uint32_t writer,
                     std::optional<std::size_t> only)
    : recipe_(std::move(recipe)), store_(writer) {
  Pipeline pipeline(*this);
  if (recipe_.name.empty()) {
    pipeline.transform("echo", [](Packet& packet) { packet.edit(); });
  } else if (const auto its = workshop.catalogue.find(recipe_.name);
             its != workshop.catalogue.end()) {
    its->second(pipeline);
  } else {
    std::vector<std::string> names;
    for (const auto& each : workshop.catalogue) names.push_back(each.first);
    fail("there is no pipeline \"{}\". This program has {}", recipe_.name, joined(names, ", "));
  }
  for (const auto& given : recipe_.settings) {
    if (!settings_read_.contains(given.first))
      fail("{} has no setting \"{}\"", recipe_.name, given.first);
  }
  if (stages_.size() <= only.value_or(0)) fail("{} has too few stages", recipe_.name);
  if (takes_sockets_ && stages_.size() > 1) fail("a socket stage must be the only one");
  store_.open();
  for (std::size_t i = 0; i < stages_.size(); ++i) {
    Stage& its = stages_[i];
    if (its.offload && only.value_or(i) == i)
      its.accelerator = accel::open(*its.offload, accel::Preference::hardware, workshop.cards);
  }
}

void Blueprint::run(std::size_t stage, Burst& burst, Mask packets) {
  if (packets == 0) return;
  std::array<Packet*, Burst::kPackets> chosen;
  std::size_t count = 0;
  for_each_in(packets, [&](std::size_t i) { chosen[count++] = &burst.packets()[i]; });
  if (const std::optional<std::uint32_t> table = stages_[stage].flows) {
    store_.make_room(burst.packets().front().time_ns);
    for (const Packet* each : std::span(chosen).first(store_.is_large() ? count : 0))
      store_.prefetch(*table, each->flow);
  }
  stages_[stage].work({chosen.data(), count});
}

std::string Pipeline::setting(const std::string& name, const std::optional<std::string>& usual) {
  blueprint_.settings_read_.insert(name);
  const auto& given = blueprint_.recipe_.settings;
  if (const auto found = given.find(name); found != given.end()) return found->second;
  if (!usual) fail("{} needs --set {}=...", blueprint_.recipe_.name, name);
  return *usual;
}

std::uint64_t Pipeline::salt() const noexcept { return blueprint_.recipe_.salt; }

Reason Pipeline::reason(const std::string& name) {
  std::vector<std::string>& all = blueprint_.reasons_;
  const std::size_t place = std::ranges::find(all, name) - all.begin();
  require_range("the number of a pipeline's reasons", place + 1, 1, 256);
  if (place == all.size()) all.push_back(name);
  return static_cast<Reason>(place);
}

void Pipeline::warn(std::string text) { blueprint_.warnings_.push_back(std::move(text)); }

void Pipeline::add_stage(const std::string& name, bool keeps_flows, Work work) {
  std::vector<Blueprint::Stage>& all = blueprint_.stages_;
  require_range("the number of a pipeline's stages", all.size() + 1, 1, Blueprint::kMostStages);
  if (name.empty() || std::ranges::count(all, name, &Blueprint::Stage::name) > 0)
    fail("each stage needs a name of its own, which \"{}\" is not", name);
  all.push_back({name, std::nullopt, std::move(work)});
  if (keeps_flows) all.back().flows = blueprint_.store_.last_table();
}

AnyTable Pipeline::add_table(std::optional<Access> access) {
  return {blueprint_.store_, blueprint_.store_.add_table(access)};
}

void Pipeline::extract_flows(const std::string& name, std::chrono::nanoseconds window,
                             std::chrono::nanoseconds slide,
                             std::function<Flow(const Packet&)> flow_of) {
  const Nanos step = slide.count();
  const std::size_t used = step > 0 && window.count() % step == 0 ? window.count() / step : 0;
  if (used < 1 || used > Panes::kMost) fail("a window is 1 to {} whole slides", Panes::kMost);
  transform(name,
            [flow_of = std::move(flow_of)](Packet& packet) { packet.flow = flow_of(packet); });
  transform_flows<Panes>(name + "-window", [step, used](Packet& packet, Panes& panes) {
    panes.count(packet, packet.time_ns / step, used);
  });
}

void Pipeline::accelerate(const std::string& name, Offload offload,
                          std::function<Job(const Packet&)> prepare,
                          std::function<void(Packet&, std::optional<Bytes>)> finish) {
  accel::Options options{.op = static_cast<accel::Op>(offload.op),
                         .max_bytes = Burst::kMostRoom,
                         .key = std::move(offload.key),
                         .associated_bytes = offload.associated_bytes,
                         .patterns = std::move(offload.patterns)};
  const std::vector<Blueprint::Stage>& all = blueprint_.stages_;
  add_stage(name, false,
            [&all, place = all.size(),
             its = Acceleration{std::move(prepare), std::move(finish), max_output(options)}](
                std::span<Packet* const> packets) mutable {
              its.run(*all[place].accelerator.engine, packets);
            });
  blueprint_.stages_.back().offload = std::move(options);
}

void Pipeline::on_socket(const std::string& name, std::function<void(Connection&)> decide) {
  blueprint_.takes_sockets_ = true;
  transform(name, [decide = std::move(decide), waits = reason("undecided")](Packet& packet) {
    Connection connection(packet);
    decide(connection);
    if (is_onward(packet)) packet.pass(waits);
  });
}

void Pipeline::limit_state(std::size_t entries, std::chrono::nanoseconds idle) {
  blueprint_.store_.limit(entries, idle.count());
}

void Pipeline::report(std::function<Figures()> figures) { blueprint_.report_ = std::move(figures); }

}  // namespace offpath::pool
