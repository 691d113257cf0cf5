#include "accel/sample_jobs.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "accel/candidate.h"
#include "system/random.h"

namespace offpath::accel {
namespace {

using Bytes = std::vector<std::byte>;

constexpr double kVocabulary = 4096;

Bytes made_up_text(std::size_t size, SeededRandom& random) {
  Bytes bytes;
  while (bytes.size() < size) {
    // A word's frequency falls with its rank, by Zipf's law.
    SeededRandom word(static_cast<std::uint64_t>(std::pow(kVocabulary, random.fraction())));
    for (std::uint64_t letters = 2 + word.next() % 8; letters > 0; --letters) {
      bytes.push_back(static_cast<std::byte>('a' + word.next() % 26));
    }
    bytes.push_back(std::byte{' '});
  }
  bytes.resize(size);
  return bytes;
}

/// Runs jobs again on the CPU, as another op or on another input.
class Reference {
 public:
  Reference(Options options, Op op) {
    options.op = op;
    engine_ = cpu_candidate(op).make(options);
    output_.resize(max_output(options));
  }

  /// Lasts until the next call.
  std::span<const std::byte> result(Job job, std::span<const std::byte> input) {
    job.input = input;
    job.output = output_;
    engine_->run({&job, 1});
    return job.output.first(job.produced);
  }

 private:
  std::unique_ptr<Engine> engine_;
  Bytes output_;
};

bool undoes_another(Op op) { return op == Op::decrypt || op == Op::inflate; }

}  // namespace

SampleJobs::SampleJobs(const Options& options, std::size_t count, std::uint64_t seed)
    : options_(options), plain_(count), outputs_(count, Bytes(max_output(options))), jobs_(count) {
  SeededRandom random(seed);
  associated_ = made_up_text(options.associated_bytes, random);
  for (std::size_t number = 0; number < count; ++number) {
    plain_[number] = made_up_text(options.max_bytes, random);
    jobs_[number] = {
        .input = plain_[number], .output = outputs_[number], .associated = associated_};
    std::memcpy(jobs_[number].nonce.data(), &number, sizeof number);
  }
  if (!undoes_another(options.op)) return;
  Reference forward(options, options.op == Op::decrypt ? Op::encrypt : Op::deflate);
  inputs_.reserve(count);
  for (Job& job : jobs_) {
    const std::span<const std::byte> input = forward.result(job, job.input);
    job.input = inputs_.emplace_back(input.begin(), input.end());
  }
}

bool SampleJobs::are_right() const {
  const Op op = options_.op;
  Reference reference(options_, op == Op::deflate ? Op::inflate : op);
  for (std::size_t number = 0; number < jobs_.size(); ++number) {
    const Job& job = jobs_[number];
    std::span<const std::byte> got = job.output.first(job.produced);
    std::span<const std::byte> wanted = plain_[number];
    if (op == Op::deflate) {
      got = reference.result(job, got);
    } else if (!undoes_another(op)) {
      wanted = reference.result(job, job.input);
    }
    if (job.status != Status::ok || !std::ranges::equal(got, wanted)) return false;
  }
  return true;
}

}  // namespace offpath::accel
