/// Splits what a Redis client sends into requests: arrays of bulk strings, or inline commands.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "gateway/byte_queue.h"

namespace offpath::kvs {

/// A request over either of these is skipped.
inline constexpr std::size_t kMaxArguments = 1 << 16;
inline constexpr std::size_t kMaxRequestBytes = 4 << 20;

/// A request over any of these is malformed.
struct ProtocolLimits {
  std::int64_t arguments;
  std::int64_t bulk_bytes;
  std::size_t inline_bytes;
};

inline constexpr ProtocolLimits kLimitsBeforeAuth{10, 16 << 10, 16 << 10};
inline constexpr ProtocolLimits kLimitsAfterAuth{INT32_MAX, 512 << 20, 64 << 10};

/// A view of one request. The first argument is the command's name.
class Arguments {
 public:
  struct Extent {
    std::uint32_t start;
    std::uint32_t length;
  };

  Arguments(const char* request, std::span<const Extent> extents) noexcept
      : request_(request), extents_(extents) {}

  [[nodiscard]] std::size_t size() const noexcept { return extents_.size(); }
  std::string_view operator[](std::size_t index) const noexcept {
    return {request_ + extents_[index].start, extents_[index].length};
  }

 private:
  const char* request_;
  std::span<const Extent> extents_;
};

enum class Parsed : std::uint8_t { incomplete, request, skipped, malformed };

/// It resumes where it stopped, so neither result nor time depends on how the input is split.
class RequestParser {
 public:
  /// Reads the request at the front of `input`. After `request` or `skipped`, call `pop` before
  /// the next `parse`. Nothing can follow `malformed`.
  Parsed parse(ByteQueue& input, bool is_authenticated);

  /// Of a `request`, until `input` changes. A blank line and an empty array have none.
  [[nodiscard]] Arguments arguments(const ByteQueue& input) const noexcept {
    return {input.view().data(), extents_};
  }

  /// What was `malformed`, in Redis's words.
  [[nodiscard]] const std::string& complaint() const noexcept { return complaint_; }

  void pop(ByteQueue& input) noexcept;

  [[nodiscard]] std::size_t memory_bytes() const noexcept {
    return extents_.capacity() * sizeof(Arguments::Extent);
  }

 private:
  enum class Expecting : std::uint8_t { array_header, bulk_header, bulk };

  Parsed parse_inline(ByteQueue& input, const ProtocolLimits& limits);
  Parsed parse_array(std::string_view input, const ProtocolLimits& limits);
  /// Each of these returns nothing if parsing can go on.
  std::optional<Parsed> parse_array_header(std::string_view input, const ProtocolLimits& limits);
  std::optional<Parsed> parse_bulk_header(std::string_view input, const ProtocolLimits& limits);
  std::optional<Parsed> parse_bulk(std::string_view input);
  Parsed reject(std::string_view complaint);

  std::vector<Arguments::Extent> extents_;
  std::string complaint_;
  std::size_t position_ = 0;
  std::size_t arguments_left_ = 0;
  std::size_t bulk_bytes_left_ = 0;
  Expecting expecting_ = Expecting::array_header;
  bool is_skipping_ = false;
};

}  // namespace offpath::kvs
