#include <pcap/pcap.h>
#include <sys/stat.h>

#include "pool/traffic/traffic.h"
#include "system/failure.h"

namespace offpath::pool {
namespace {

class CaptureReader final : public Source {
 public:
  explicit CaptureReader(const std::string& path) : path_(path) {
    // Waiting for a pipe would hold up the heartbeats.
    if (struct stat its{}; stat(path.c_str(), &its) == 0 && !S_ISREG(its.st_mode))
      fail("{} is no plain file", path);
    std::array<char, PCAP_ERRBUF_SIZE> error{};
    capture_.reset(pcap_open_offline_with_tstamp_precision(path.c_str(), PCAP_TSTAMP_PRECISION_NANO,
                                                           error.data()));
    if (!capture_) fail("{} cannot be read as pcap or pcapng: {}", path, error.data());
    if (const int link = pcap_datalink(capture_.get()); link != DLT_EN10MB) {
      fail("{} holds {}, and not Ethernet. Capture on one interface, rather than on \"any\"", path,
           pcap_datalink_val_to_description_or_dlt(link));
    }
  }

  bool receive(Burst& burst, std::size_t most) override {
    constexpr Nanos kLastSecond = INT64_MAX / kSecond - 1;
    for (; most > 0; --most, ++count_) {
      pcap_pkthdr* header = nullptr;
      const u_char* bytes = nullptr;
      const int result = pcap_next_ex(capture_.get(), &header, &bytes);
      if (result == PCAP_ERROR_BREAK) return false;
      if (result != 1)
        fail("{} is damaged after {} packets: {}", path_, count_, pcap_geterr(capture_.get()));
      burst.origins[burst.packets().size()].number =
          header->len - std::min(header->len, header->caplen);
      Packet& packet = burst.add(std::as_bytes(std::span(bytes, header->caplen)));
      packet.time_ns = std::clamp<Nanos>(header->ts.tv_sec, 0, kLastSecond) * kSecond +
                       std::clamp<Nanos>(header->ts.tv_usec, 0, kSecond - 1);
      packet.parse();
    }
    return true;
  }

 private:
  std::string path_;
  Handle<pcap_t, pcap_close> capture_;
  std::uint64_t count_ = 0;
};

/// libpcap writes no pcapng, and the two differ only in a few words, in this machine's byte order.
class CaptureWriter final : public Sink {
 public:
  CaptureWriter(const std::string& path, bool knows_cuts)
      : path_(path),
        file_(std::fopen(path.c_str(), "wbxe")),
        is_pcapng_(path.size() >= 7 && strcasecmp(&path.end()[-7], ".pcapng") == 0),
        knows_cuts_(knows_cuts) {
    if (!file_) fail("cannot make {}: {}", path, error_text(errno));
    constexpr std::uint32_t kLongest = 65'535;
    if (!is_pcapng_) {
      // Nanoseconds, version 2.4.
      put({0xa1b23c4d, 0x00040002, 0, 0, kLongest, DLT_EN10MB});
      return;
    }
    // A section of version 1.0, and its interface with the option "if_tsresol = 9".
    put({0x0a0d0d0a, 28, 0x1a2b3c4d, 1, UINT32_MAX, UINT32_MAX, 28});
    put({1, 32, DLT_EN10MB, kLongest, 0x00010009, 9, 0, 32});
  }

  void send(Burst& burst) override {
    for (std::size_t i = 0; i < burst.packets().size(); ++i) {
      const Packet& packet = burst.packets()[i];
      if (is_dropped(packet)) continue;
      const auto size = static_cast<std::uint32_t>(packet.frame().size());
      const std::uint32_t on_wire = size + (knows_cuts_ ? burst.origins[i].number : 0);
      const auto [high, low] = std::lldiv(packet.time_ns, is_pcapng_ ? Nanos{1} << 32U : kSecond);
      const std::uint32_t block = 32 + round_up(size, 4);
      if (is_pcapng_) put({6, block, 0});
      put({static_cast<std::uint32_t>(high), static_cast<std::uint32_t>(low), size, on_wire});
      put(packet.frame());
      if (!is_pcapng_) continue;
      put(bytes_in(std::uint32_t{}).first(block - 32 - size));
      put({block});
    }
  }

  void flush() override { require(std::fflush(file_.get()) == 0); }

 private:
  void require(bool has_worked) const {
    if (!has_worked) fail("cannot write {}: {}", path_, error_text(errno));
  }
  void put(Bytes bytes) {
    require(std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size());
  }
  void put(std::initializer_list<std::uint32_t> words) { put(std::as_bytes(std::span(words))); }

  std::string path_;
  Handle<std::FILE, std::fclose> file_;
  bool is_pcapng_;
  bool knows_cuts_;
};

}  // namespace

std::unique_ptr<Source> read_capture(const std::string& path) {
  return std::make_unique<CaptureReader>(path);
}

std::unique_ptr<Sink> write_capture(const std::string& path, bool is_from_capture) {
  return std::make_unique<CaptureWriter>(path, is_from_capture);
}

}  // namespace offpath::pool
