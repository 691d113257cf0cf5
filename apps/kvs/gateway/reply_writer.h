#pragma once

#include <charconv>
#include <cstdint>
#include <string>

#include "gateway/byte_queue.h"

namespace offpath::kvs {

enum class Protocol : std::uint8_t { resp2 = 2, resp3 = 3 };

/// Encodes replies in the protocol that their connection has chosen.
class ReplyWriter {
 public:
  Protocol protocol = Protocol::resp2;

  [[nodiscard]] ByteQueue& output() noexcept { return output_; }
  [[nodiscard]] const ByteQueue& output() const noexcept { return output_; }

  void ok() { output_.push("+OK\r\n"); }
  void null() { output_.push(is_resp3() ? "_\r\n" : "$-1\r\n"); }
  void integer(std::int64_t number) { header(':', number); }

  void status(std::string_view line) {
    output_.push("+");
    end_with(line);
  }

  /// `message` starts with a code, such as ERR. It may quote a request, so line breaks are blanked.
  void error(std::string message) {
    std::ranges::replace_if(
        message, [](char byte) { return byte == '\r' || byte == '\n'; }, ' ');
    output_.push("-");
    end_with(message);
  }

  void bulk(std::string_view bytes) {
    output_.room(kMaxHeaderBytes + bytes.size() + 2);
    header('$', bytes.size());
    end_with(bytes);
  }

  /// Text to be shown as it is.
  void verbatim(std::string_view lines) {
    if (!is_resp3()) return bulk(lines);
    constexpr std::string_view kFormat = "txt:";
    header('=', kFormat.size() + lines.size());
    output_.push(kFormat);
    end_with(lines);
  }

  /// The elements follow.
  void array(std::size_t length) { header('*', length); }
  void set(std::size_t length) { header(is_resp3() ? '~' : '*', length); }
  void map(std::size_t pairs) { is_resp3() ? header('%', pairs) : array(2 * pairs); }

 private:
  static constexpr std::size_t kMaxHeaderBytes = 24;

  [[nodiscard]] bool is_resp3() const noexcept { return protocol == Protocol::resp3; }

  void header(char type, std::int64_t number) {
    char* const start = output_.room(kMaxHeaderBytes).data();
    *start = type;
    char* end = std::to_chars(start + 1, start + kMaxHeaderBytes - 2, number).ptr;
    *end++ = '\r';
    *end++ = '\n';
    output_.mark_pushed(end - start);
  }

  void end_with(std::string_view bytes) {
    output_.push(bytes);
    output_.push("\r\n");
  }

  ByteQueue output_;
};

}  // namespace offpath::kvs
