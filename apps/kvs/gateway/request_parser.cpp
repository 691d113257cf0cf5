#include "gateway/request_parser.h"

#include <charconv>
#include <utility>

namespace offpath::kvs {
namespace {

constexpr std::size_t kExtentsKept = 256;

struct Header {
  enum class State : std::uint8_t { incomplete, whole, invalid };
  State state;
  std::int64_t number = 0;
  std::size_t bytes = 0;
};

/// A type byte, a decimal number without leading zeros, and CRLF.
inline Header read_header(std::string_view line) noexcept {
  constexpr std::size_t kMaxDigits = 10;
  const bool is_negative = line.size() > 1 && line[1] == '-';
  const std::size_t first = is_negative ? 2 : 1;
  std::size_t end = first;
  std::int64_t number = 0;
  for (; end < line.size() && line[end] >= '0' && line[end] <= '9'; ++end) {
    if (end - first == kMaxDigits) return {Header::State::invalid};
    number = number * 10 + (line[end] - '0');
  }
  if (end + 2 > line.size()) return {Header::State::incomplete};
  if (end == first || (line[first] == '0' && end != 2) || line[end] != '\r' ||
      line[end + 1] != '\n') {
    return {Header::State::invalid};
  }
  return {Header::State::whole, is_negative ? -number : number, end + 2};
}

bool is_blank(char byte) noexcept { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

/// Splits a line into words as redis-cli does, and undoes their quoting in place.
class WordSplitter {
 public:
  explicit WordSplitter(std::span<char> line) noexcept
      : line_(line.data()), rest_(line.data(), line.size()) {}

  /// False if a quotation is not closed, or is not the end of its word.
  bool split(std::vector<Arguments::Extent>& words) {
    while (true) {
      while (!at_end() && is_blank(rest_.front())) take();
      if (at_end()) return true;
      const std::uint32_t start = written_;
      if (!copy_word()) return false;
      words.push_back({start, written_ - start});
    }
  }

 private:
  [[nodiscard]] bool at_end() const noexcept { return rest_.empty(); }
  [[nodiscard]] bool at_end_of_word() const noexcept { return at_end() || is_blank(rest_.front()); }

  char take() noexcept {
    const char byte = rest_.front();
    rest_.remove_prefix(1);
    return byte;
  }

  bool copy_word() noexcept {
    while (!at_end_of_word()) {
      const char byte = take();
      if (byte == '"' || byte == '\'') return copy_quotation(byte) && at_end_of_word();
      line_[written_++] = byte;
    }
    return true;
  }

  bool copy_quotation(char quote) noexcept {
    while (!at_end()) {
      const char byte = take();
      if (byte == quote) return true;
      const bool escapes = byte == '\\' && !at_end() && (quote == '"' || rest_.front() == quote);
      line_[written_++] = escapes ? take_escaped() : byte;
    }
    return false;
  }

  char take_escaped() noexcept {
    constexpr std::string_view kLetters = "nrtba";
    constexpr std::string_view kMeanings = "\n\r\t\b\a";
    const char byte = take();
    if (byte == 'x' && rest_.size() >= 2) {
      std::uint8_t code = 0;
      const char* end = rest_.data() + 2;
      if (std::from_chars(rest_.data(), end, code, 16).ptr == end) {
        rest_.remove_prefix(2);
        return static_cast<char>(code);
      }
    }
    const std::size_t letter = kLetters.find(byte);
    return letter == std::string_view::npos ? byte : kMeanings[letter];
  }

  char* line_;
  std::string_view rest_;
  std::uint32_t written_ = 0;
};

}  // namespace

Parsed RequestParser::parse(ByteQueue& input, bool is_authenticated) {
  if (input.empty()) return Parsed::incomplete;
  const ProtocolLimits& limits = is_authenticated ? kLimitsAfterAuth : kLimitsBeforeAuth;
  if (expecting_ == Expecting::array_header && input.view().front() != '*') {
    return parse_inline(input, limits);
  }
  const Parsed parsed = parse_array(input.view(), limits);
  if (is_skipping_) input.pop(std::exchange(position_, 0));
  return parsed;
}

void RequestParser::pop(ByteQueue& input) noexcept {
  input.pop(std::exchange(position_, 0));
  extents_.clear();
  if (extents_.capacity() > kExtentsKept) extents_ = std::vector<Arguments::Extent>();
  expecting_ = Expecting::array_header;
  is_skipping_ = false;
}

Parsed RequestParser::parse_inline(ByteQueue& input, const ProtocolLimits& limits) {
  const std::string_view allowed = input.view().substr(0, limits.inline_bytes);
  const std::size_t end = allowed.find('\n', position_);
  if (end == std::string_view::npos) {
    position_ = allowed.size();
    return position_ == limits.inline_bytes ? reject("too big inline request") : Parsed::incomplete;
  }
  position_ = end + 1;
  const bool is_balanced = WordSplitter({input.data(), end}).split(extents_);
  return is_balanced ? Parsed::request : reject("unbalanced quotes in request");
}

Parsed RequestParser::parse_array(std::string_view input, const ProtocolLimits& limits) {
  if (expecting_ == Expecting::array_header) {
    if (const auto stop = parse_array_header(input, limits)) return *stop;
  }
  for (; arguments_left_ > 0; --arguments_left_) {
    if (expecting_ == Expecting::bulk_header) {
      if (const auto stop = parse_bulk_header(input, limits)) return *stop;
    }
    if (const auto stop = parse_bulk(input)) return *stop;
  }
  return is_skipping_ ? Parsed::skipped : Parsed::request;
}

inline std::optional<Parsed> RequestParser::parse_array_header(std::string_view input,
                                                               const ProtocolLimits& limits) {
  const Header header = read_header(input);
  if (header.state == Header::State::incomplete) return Parsed::incomplete;
  if (header.state == Header::State::invalid || header.number > kLimitsAfterAuth.arguments) {
    return reject("invalid multibulk length");
  }
  if (header.number > limits.arguments) return reject("unauthenticated multibulk length");
  position_ = header.bytes;
  arguments_left_ = std::max<std::int64_t>(header.number, 0);
  is_skipping_ = arguments_left_ > kMaxArguments;
  expecting_ = Expecting::bulk_header;
  return std::nullopt;
}

inline std::optional<Parsed> RequestParser::parse_bulk_header(std::string_view input,
                                                              const ProtocolLimits& limits) {
  input.remove_prefix(position_);
  if (input.empty()) return Parsed::incomplete;
  if (input.front() != '$') return reject(std::string("expected '$', got '") + input[0] + '\'');
  const Header header = read_header(input);
  if (header.state == Header::State::incomplete) return Parsed::incomplete;
  if (header.state == Header::State::invalid || header.number < 0 ||
      header.number > kLimitsAfterAuth.bulk_bytes) {
    return reject("invalid bulk length");
  }
  if (header.number > limits.bulk_bytes) return reject("unauthenticated bulk length");
  position_ += header.bytes;
  bulk_bytes_left_ = header.number;
  is_skipping_ = is_skipping_ || position_ + bulk_bytes_left_ + 2 > kMaxRequestBytes;
  if (!is_skipping_) {
    extents_.push_back(
        {static_cast<std::uint32_t>(position_), static_cast<std::uint32_t>(bulk_bytes_left_)});
  }
  expecting_ = Expecting::bulk;
  return std::nullopt;
}

inline std::optional<Parsed> RequestParser::parse_bulk(std::string_view input) {
  const std::size_t arrived = std::min(bulk_bytes_left_, input.size() - position_);
  position_ += arrived;
  bulk_bytes_left_ -= arrived;
  if (input.size() - position_ < 2) return Parsed::incomplete;
  if (input[position_] != '\r' || input[position_ + 1] != '\n') {
    return reject("expected CRLF after a bulk string");
  }
  position_ += 2;
  expecting_ = Expecting::bulk_header;
  return std::nullopt;
}

Parsed RequestParser::reject(std::string_view complaint) {
  complaint_ = complaint;
  return Parsed::malformed;
}

}  // namespace offpath::kvs
