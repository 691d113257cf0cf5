#include "accel/sample_jobs.h"
#include "load/keys.h"
#include "packet/frame.h"
#include "pool/traffic/traffic.h"

namespace offpath::pool {
namespace {

class Repeated final : public Source {
 public:
  explicit Repeated(Frames frames) : frames_(std::move(frames)) {
    if (frames_.empty()) fail("there are no packets");
  }

  bool receive(Burst& burst, std::size_t most) override {
    const Nanos time = read_clock(CLOCK_REALTIME_COARSE);
    for (; most > 0; --most) {
      Packet& packet = burst.add(bytes_of(frames_[next_]));
      packet.time_ns = time;
      packet.parse();
      if (++next_ == frames_.size()) next_ = 0;
    }
    return true;
  }

 private:
  Frames frames_;
  std::size_t next_ = 0;
};

Flow flow_numbered(std::uint64_t number) noexcept {
  constexpr std::array<std::uint16_t, 4> kServices{53, 80, 443, 8080};
  SeededRandom random(number);
  return {0x0a000000U | static_cast<std::uint32_t>(random.next() >> 40U),
          0xc6120000U | static_cast<std::uint32_t>(random.next() >> 47U),
          static_cast<std::uint16_t>(random.next() | 0x8000U),
          kServices[random.next() % kServices.size()], packet::kUdp};
}

}  // namespace

Frames generate(const Generated& traffic, bool as_requests) {
  require_range("a frame's size", traffic.frame_bytes, 60, kMaxFrameBytes);
  require_range("the number of flows", traffic.flows, 1, 16'384);
  Frames frames(std::max<std::size_t>(2 * traffic.flows, 2048));
  const accel::SampleJobs texts({.max_bytes = traffic.frame_bytes - packet::kUdpFrameHeaders}, 256,
                                1);
  const Zipf zipf(traffic.flows, traffic.skew);
  SeededRandom random(1);
  for (std::size_t i = 0; i < frames.size(); ++i) {
    const std::uint64_t flow = zipf.rank(random);
    if (as_requests) {
      frames[i] = text("GET /{} HTTP/1.1\r\nHost: example.org\r\n\r\n", flow);
      continue;
    }
    frames[i].assign(packet::kUdpFrameHeaders, '\0');
    frames[i] += text_of(texts.jobs()[i % texts.jobs().size()].input);
    packet::write_udp_headers(std::as_writable_bytes(std::span(frames[i])), flow_numbered(flow));
  }
  return frames;
}

std::unique_ptr<Source> repeat(Frames frames) {
  return std::make_unique<Repeated>(std::move(frames));
}

}  // namespace offpath::pool
