#include "accel/selection.h"

#include <algorithm>

#include "accel/job_rules.h"
#include "accel/sample_jobs.h"
#include "system/failure.h"

namespace offpath::accel {
namespace {

using Bytes = std::vector<std::byte>;

constexpr std::size_t kProbeBytes = 1024;

Bytes from_hex(std::string_view digits) {
  Bytes bytes;
  for (; !digits.empty(); digits.remove_prefix(2)) {
    bytes.push_back(static_cast<std::byte>(std::stoi(std::string(digits.substr(0, 2)), {}, 16)));
  }
  return bytes;
}

struct KnownAnswer {
  std::string_view input;
  std::string_view output;
};

/// By op. The AES-GCM pair is the second test case of its specification, with a key and a nonce of
/// zeros. Deflate has no single right answer.
constexpr std::string_view kZeros = "00000000000000000000000000000000";
constexpr std::string_view kSealedZeros =
    "0388dace60b6a392f328c2b971b2fe78ab6e47d42cec13bdf53a67b21257bddf";
constexpr std::array<KnownAnswer, kOpNames.size()> kKnownAnswers{{
    {"313233343536373839", "2639f4cb"},
    {"616263", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"},
    {kZeros, kSealedZeros},
    {kSealedZeros, kZeros},
    {},
    {"4b4c840100", "61616161616161616161"},
    {"616262626364", "01000000"},
}};

void require_known_answer(const Candidate& candidate, const Options& options) {
  const KnownAnswer& known = kKnownAnswers[static_cast<std::size_t>(options.op)];
  if (known.input.empty()) return;
  const Bytes input = from_hex(known.input);
  const Bytes wanted = from_hex(known.output);
  Bytes output(wanted.size());
  Job job{.input = input, .output = output};
  candidate.make(options)->run({&job, 1});
  if (job.status != Status::ok || job.produced != wanted.size() || output != wanted) {
    fail("it does not give the known answer");
  }
}

void require_refusals(const Candidate& candidate, const Options& options) {
  if (options.op != Op::decrypt && options.op != Op::inflate) return;
  const std::unique_ptr<Engine> engine = candidate.make(options);
  SampleJobs sample(options, 1, 1);
  const auto require_refusal = [&](std::span<const std::byte> input, std::string_view what) {
    Job job = sample.jobs().front();
    job.input = input;
    engine->run({&job, 1});
    if (job.status == Status::ok) fail("it accepts {}", what);
    engine->run(sample.jobs());
    if (!sample.are_right()) fail("it stops working after {}", what);
  };
  const std::span<const std::byte> whole = sample.jobs().front().input;
  Bytes damaged(whole.begin(), whole.end());
  if (options.op == Op::decrypt) {
    damaged.back() ^= std::byte{1};
    require_refusal(damaged, "a wrong tag");
  } else {
    // No block has this type.
    damaged.front() |= std::byte{6};
    require_refusal(damaged, "a corrupt stream");
    require_refusal(whole.first(whole.size() / 2), "a truncated stream");
  }
}

std::unique_ptr<Engine> probed(const Candidate& candidate, const Options& options) {
  const Options fixed{.op = options.op,
                      .max_bytes = kProbeBytes,
                      .batch = 1,
                      .key = Bytes(16),
                      .patterns = {"^b", "ab+c"}};
  require_known_answer(candidate, fixed);
  if (!options.trusted_input) require_refusals(candidate, fixed);
  std::unique_ptr<Engine> engine = candidate.make(options);
  SampleJobs sample(options, 2, 1);
  engine->run(sample.jobs());
  if (!sample.are_right()) fail("its results are wrong at {}", size_text(options.max_bytes));
  return engine;
}

}  // namespace

Selected open_first(const Options& options, std::vector<Candidate> preferred) {
  validate(options);
  preferred.push_back(cpu_candidate(options.op));
  std::vector<std::string> passed_over;
  for (const Candidate& candidate : preferred) {
    try {
      return {probed(candidate, options), candidate.name, candidate.hardware, passed_over};
    } catch (const Error& error) {
      passed_over.push_back(text("{}: {}", candidate.name, error.what()));
    }
  }
  fail("nothing can do {}. {}", kOpNames[static_cast<std::size_t>(options.op)],
       joined(passed_over, "; "));
}

Selected open(const Options& options, Preference preference, std::span<const std::string> cards) {
  std::vector<std::string> problems;
  std::vector<Candidate> preferred;
  if (options.op != Op::regex && preference != Preference::cpu) {
    const bool software = preference == Preference::dpdk;
    if (cards.empty() && !software) {
      problems.emplace_back("there is no card to try");
    } else {
#ifdef OFFPATH_HAS_DPDK
      preferred = dpdk_candidates(options.op, cards, software, problems);
#else
      problems.emplace_back("this was built without DPDK");
#endif
    }
  }
  Selected selected = open_first(options, std::move(preferred));
  selected.passed_over.insert(selected.passed_over.begin(), problems.begin(), problems.end());
  return selected;
}

}  // namespace offpath::accel
