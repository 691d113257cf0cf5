#include "accel/job_rules.h"

#include <algorithm>

#include "system/failure.h"

namespace offpath::accel {
namespace {

/// Fixed Huffman codes take up to nine bits a byte, and a dynamic block starts with its tables.
std::size_t deflated_bound(std::size_t bytes) noexcept { return bytes + bytes / 8 + 512; }

bool is_cipher(Op op) noexcept { return op == Op::encrypt || op == Op::decrypt; }

/// 0 where that is not known beforehand.
std::size_t output_size(Op op, std::size_t input) noexcept {
  switch (op) {
    case Op::checksum:
      return sizeof(std::uint32_t);
    case Op::hash:
      return kHashBytes;
    case Op::encrypt:
      return input + kTagBytes;
    case Op::decrypt:
      return input - kTagBytes;
    default:
      return 0;
  }
}

Status objection(const Options& options, const Job& job) noexcept {
  if (job.input.empty() || job.input.size() > max_input(options)) return Status::invalid;
  if (is_cipher(options.op) && job.associated.size() != options.associated_bytes) {
    return Status::invalid;
  }
  if (options.op == Op::decrypt && job.input.size() <= kTagBytes) return Status::refused;
  const std::size_t least = std::max<std::size_t>(output_size(options.op, job.input.size()), 1);
  return job.output.size() < least ? Status::no_room : Status::ok;
}

}  // namespace

void validate(const Options& options) {
  require_range("max_bytes", options.max_bytes, 1, 1U << 30U);
  require_range("the batch", options.batch, 1, kMaxBatch);
  require_range("associated_bytes", options.associated_bytes, 0, 240);
  if (is_cipher(options.op) && options.key.size() != 16 && options.key.size() != 32) {
    fail("an AES-GCM key has 16 or 32 bytes, not {}", options.key.size());
  }
  if (options.op == Op::regex && options.patterns.empty()) fail("regex needs a pattern");
}

std::size_t max_input(const Options& options) noexcept {
  if (options.op == Op::inflate) return deflated_bound(options.max_bytes);
  return options.max_bytes + (options.op == Op::decrypt ? kTagBytes : 0);
}

std::size_t max_output(const Options& options) noexcept {
  if (options.op == Op::deflate) return deflated_bound(options.max_bytes);
  if (options.op == Op::inflate) return options.max_bytes;
  if (options.op == Op::regex) return options.patterns.size() * sizeof(std::uint32_t);
  return output_size(options.op, max_input(options));
}

bool admit(const Options& options, Job& job) noexcept {
  job.produced = 0;
  job.status = objection(options, job);
  return job.status == Status::ok;
}

std::size_t room_for(const Options& options, const Job& job) noexcept {
  return std::min(job.output.size(), max_output(options));
}

void finish(const Options& options, Job& job, Status status, std::size_t produced) noexcept {
  if (status == Status::ok && produced > room_for(options, job)) status = Status::no_room;
  job.status = status;
  job.produced = status == Status::ok ? produced : 0;
}

}  // namespace offpath::accel
