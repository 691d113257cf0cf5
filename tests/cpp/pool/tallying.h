/// A pipeline whose output shows whether state and order have been kept.
#pragma once

#include "pool/core.h"

namespace offpath::pool {

/// What "tallying" appends to each frame.
struct Stamp {
  std::uint64_t of_flow;
  std::uint64_t number;
};

inline void build_tallying(Pipeline& pipeline) {
  const auto by_port = pipeline.table<std::uint16_t, std::uint64_t>(Access::own_writes);
  pipeline.transform_flows<std::uint64_t>(
      "count", [](Packet& packet, std::uint64_t& seen) { packet.note = ++seen; });
  pipeline.transform("stamp", [by_port](Packet& packet) {
    ++*by_port.add(packet.flow.destination_port);
    if (!packet.resize(packet.frame().size() + sizeof(Stamp))) fail("no room");
    copy_to(bytes_in(Stamp{packet.note, packet.number}), packet.edit().last(sizeof(Stamp)).data());
  });
  pipeline.report([by_port] {
    const auto add = [](std::uint64_t sum, std::uint16_t, std::uint64_t its) { return sum + its; };
    return Figures{{"stamped", by_port.compute(std::uint64_t{0}, add)}};
  });
}

inline Frames frames_in_capture(const std::string& path) {
  const std::unique_ptr<Source> source = read_capture(path);
  Frames frames;
  Burst burst;
  for (bool has_more = true; has_more; burst.clear()) {
    has_more = source->receive(burst, Burst::kPackets);
    for (const Packet& each : burst.packets()) frames.emplace_back(text_of(each.frame()));
  }
  return frames;
}

inline Stamp stamp_on(const std::string& frame) {
  Bytes end = bytes_of(frame).last(sizeof(Stamp));
  return take<Stamp>(end).value_or(Stamp{});
}

/// What one core makes of so many packets of `input`, worked out without the runtime.
inline Frames tallied(const Frames& input, std::size_t count) {
  std::map<std::string, std::uint64_t> seen;
  Frames frames;
  while (frames.size() < count) {
    const std::string& frame = input[frames.size() % input.size()];
    const Stamp stamp{++seen[frame.substr(26, 12)], frames.size() + 1};
    frames.push_back(frame + std::string(text_of(bytes_in(stamp))));
  }
  return frames;
}

}  // namespace offpath::pool
