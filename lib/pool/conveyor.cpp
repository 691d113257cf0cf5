#include "pool/conveyor.h"

#include <numeric>

namespace offpath::pool {
namespace {

constexpr std::size_t kMostSpans = 10'000;
constexpr Nanos kDecade = 3650 * 86400 * kSecond;

std::unique_ptr<Source> open_source(const Input& input) {
  switch (input.kind) {
    case Input::Kind::file:
      return read_capture(input.name);
    case Input::Kind::port:
      return receive_from_port(input.name);
    case Input::Kind::socket:
      return accept_connections({input.name, input.port});
    default:
      return repeat(input.frames);
  }
}

std::unique_ptr<Sink> open_sink(const Output& output, Input::Kind input) {
  if (output.kind == Output::Kind::none) return nullptr;
  if (input == Input::Kind::socket) fail("connections have no output: they go to their servers");
  return output.kind == Output::Kind::file ? write_capture(output.name, input == Input::Kind::file)
                                           : send_to_port(output.name, input == Input::Kind::port);
}

}  // namespace

Conveyor::Conveyor(const TrafficOptions& options)
    : options_(options),
      source_(open_source(options.input)),
      sink_(open_sink(options.output, options.input.kind)),
      all_(options.most_bursts),
      bursts_(options.most_bursts) {
  options_.input.frames = {};
  for (Burst& each : all_) free_.push_back(&each);
  if (options.packets_per_s > 0) arrivals_.emplace(options.packets_per_s, kDecade, 1);
  if (options.span > 0) tally_.timeline.reserve(kMostSpans);
}

Conveyor::~Conveyor() {
  while (!bursts_.empty()) {
    Burst& burst = *bursts_.pop();
    for (Packet& packet : burst.packets()) packet.drop(Reason::lost);
    source_->release(burst);
  }
}

const Tally& Conveyor::tally() {
  if (sink_) sink_->flush();
  tally_.missed = source_->missed();
  return tally_;
}

void Conveyor::write_off() noexcept {
  const auto sum = [](const auto& counts) { return std::reduce(counts.begin(), counts.end()); };
  const std::uint64_t inside = tally_.received - sum(tally_.sent) - sum(tally_.dropped);
  tally_.dropped[static_cast<std::size_t>(Reason::lost)] += inside;
}

std::size_t Conveyor::count_due(Nanos time, Nanos& due) noexcept {
  const Nanos began = *(began_ = began_.value_or(time));
  const std::uint64_t left = options_.packets > 0 ? options_.packets - tally_.received : UINT64_MAX;
  is_closed_ = left == 0 || (options_.duration > 0 && time - began >= options_.duration);
  const std::size_t most = is_closed_ ? 0 : std::min<std::uint64_t>(left, options_.burst_packets);
  due = arrivals_ ? began + arrivals_->due() : time;
  if (!arrivals_) return most;
  std::size_t count = 0;
  for (; count < most && began + arrivals_->due() <= time; ++count) arrivals_->advance();
  return count;
}

bool Conveyor::admit(Nanos time) {
  if (is_closed_ || free_.empty()) return false;
  Burst& burst = *free_.back();
  const std::size_t most = count_due(time, burst.due);
  if (most == 0) return false;
  burst.clear();
  try {
    is_closed_ = !source_->receive(burst, most);
  } catch (const Error& error) {
    // What has been read still goes through.
    failure_ = error.what();
    is_closed_ = true;
  }
  if (burst.packets().empty()) return false;
  for (Packet& packet : burst.packets()) {
    packet.number = ++tally_.received;
    tally_.bytes += packet.frame().size();
  }
  burst.number = bursts_.pushed();
  burst.stage = 0;
  free_.pop_back();
  bursts_.push(&burst);
  return true;
}

void Conveyor::deliver(std::size_t cores) {
  Burst& burst = *bursts_.front();
  if (sink_) sink_->send(burst);
  std::uint64_t& all_lost = tally_.dropped[static_cast<std::size_t>(Reason::lost)];
  const std::uint64_t lost_before = all_lost;
  for (const Packet& packet : burst.packets()) {
    const auto reason = static_cast<std::size_t>(Backstage::shape_of(packet).reason);
    ++(is_dropped(packet) ? tally_.dropped : tally_.sent)[reason];
  }
  free_.push_back(bursts_.pop());
  source_->release(burst);
  const Nanos time = now();
  tally_.elapsed = time - began_.value_or(time);
  tally_.latencies.record(time - burst.due);
  const std::size_t place = options_.span > 0 ? tally_.elapsed / options_.span : kMostSpans;
  if (place >= kMostSpans) return;
  tally_.timeline.resize(place + 1);
  Tally::Span& span = tally_.timeline[place];
  span.lost += all_lost - lost_before;
  span.packets += burst.packets().size() - (all_lost - lost_before);
  span.worst = std::max(span.worst, time - burst.due);
  span.cores = cores;
}

}  // namespace offpath::pool
