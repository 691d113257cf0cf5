// A pool's program with one pipeline, which limits each source to so many packets a second:
//   offpath pool up --program ./rate_limit
//   offpath pool submit rate-limit --set most=100 --input in.pcap --output out.pcap --wait
#include <offpath/pool.h>

using namespace offpath::pool;
using namespace std::chrono_literals;

static void build(Pipeline& pipeline) {
  const unsigned long most = std::stoul(pipeline.setting("most", "1000"));
  pipeline.filter("ipv4", Reason::not_ipv4,
                  [](const Packet& packet) { return packet.flaw() == Flaw::none; });
  pipeline.extract_flows("source", 1s, 250ms,
                         [](const Packet& packet) { return Flow{.source = packet.flow.source}; });
  pipeline.filter("limit", pipeline.reason("too_fast"),
                  [most](const Packet& packet) { return packet.window_packets <= most; });
}

int main(int count, char** arguments) { return serve(count, arguments, {{"rate-limit", build}}); }
