/// Checksums, hashes, ciphers, compression and pattern matching, on whatever can do them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace offpath::accel {

/// What each turns its input into.
enum class Op : std::uint8_t {
  /// The CRC-32 of Ethernet and gzip, as a `std::uint32_t`.
  checksum,
  /// SHA-256.
  hash,
  /// AES-GCM: the ciphertext, then its tag.
  encrypt,
  /// The reverse. Of a forgery, no byte is left in the output.
  decrypt,
  /// A raw DEFLATE stream. It has no checksum, so not all damage to it can be seen.
  deflate,
  inflate,
  /// The places in `Options::patterns` of those that match: a `std::uint32_t` each, ascending.
  regex,
};

inline constexpr std::array<std::string_view, 7> kOpNames{
    "checksum", "hash", "aes-gcm-encrypt", "aes-gcm-decrypt", "deflate", "inflate", "regex"};

inline constexpr std::size_t kNonceBytes = 12;
inline constexpr std::size_t kTagBytes = 16;
inline constexpr std::size_t kHashBytes = 32;
inline constexpr std::size_t kMaxBatch = 128;

struct Options {
  Op op = Op::checksum;
  /// The most plain bytes in a job: before encrypting or deflating, and after the reverse.
  std::size_t max_bytes = std::size_t{32} << 10U;
  /// Jobs that a device has at once. `run` takes any number.
  std::size_t batch = 32;
  /// AES-GCM: 16 or 32 bytes.
  std::vector<std::byte> key{};
  /// AES-GCM: the size of every job's `associated`.
  std::size_t associated_bytes = 0;
  /// Decrypt and inflate: no input is forged or corrupt, so any engine will do. Without this, one
  /// is used only if it refuses such input and then carries on. DPDK's mlx5 driver never gives back
  /// an AES-GCM job that the card has failed, so one such packet would stop the engine for good.
  bool trusted_input = false;
  /// Regex, in Hyperscan's subset of PCRE.
  std::vector<std::string> patterns{};
};

enum class Status : std::uint8_t {
  ok,
  /// The input is forged or corrupt.
  refused,
  /// The output does not fit its buffer, or `max_bytes`.
  no_room,
  /// The input is empty or too large, or the associated data has the wrong size.
  invalid,
  /// The engine's fault. A device that has not answered in a second fails all later jobs too.
  failed,
};

/// Input and output must not overlap.
struct Job {
  std::span<const std::byte> input{};
  std::span<std::byte> output{};
  /// AES-GCM. A key must never encrypt twice with one nonce.
  std::array<std::byte, kNonceBytes> nonce{};
  std::span<const std::byte> associated{};

  Status status = Status::failed;
  /// Bytes of the output; 0 unless `ok`.
  std::size_t produced = 0;
};

/// An output buffer of this size holds the result of any job.
std::size_t max_output(const Options& options) noexcept;

/// One op, for one thread at a time. `open` in `accel/selection.h` makes one.
class Engine {
 public:
  virtual ~Engine() = default;

  /// Returns when every job has its status.
  virtual void run(std::span<Job> jobs) noexcept = 0;
};

}  // namespace offpath::accel
