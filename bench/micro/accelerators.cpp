#include <algorithm>

#include "accel/sample_jobs.h"
#include "accel/selection.h"
#include "micro/workload.h"
#include "system/alignment.h"
#include "system/failure.h"

namespace offpath::micro {
namespace {

/// Of distinct input, so that the branch predictor cannot learn it.
constexpr std::size_t kInputBytes = std::size_t{256} << 10U;
constexpr std::size_t kPatterns = 64;

template <class Enum>
Enum named(std::span<const std::string_view> names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) fail("\"{}\" is unknown", name);
  return static_cast<Enum>(found - names.begin());
}

/// As in intrusion detection: short literals, with classes and bounded gaps between them.
std::vector<std::string> patterns() {
  std::vector<std::string> made;
  for (std::size_t number = 0; number < kPatterns; ++number) {
    const auto letter = [&](std::size_t step) {
      return static_cast<char>('a' + (number * step + number / 26) % 26);
    };
    made.push_back(text("{}{}{}[a-z]{{1,4}} .{{0,8}}{}{}", letter(1), letter(3), letter(5),
                        letter(7), letter(11)));
  }
  return made;
}

accel::Options options_for(const Settings& settings) {
  return {.op = named<accel::Op>(accel::kOpNames, settings.benchmark),
          .max_bytes = settings.size_bytes,
          .batch = settings.batch,
          .key = std::vector<std::byte>(32, std::byte{0x5a}),
          // An ESP header's.
          .associated_bytes = 8,
          .trusted_input = true,
          .patterns = patterns()};
}

std::size_t job_count(const Settings& settings) {
  const auto enough = std::clamp<std::size_t>(kInputBytes / settings.size_bytes, 1, 4096);
  return round_up(enough, settings.batch);
}

class Accelerator final : public Workload {
 public:
  explicit Accelerator(const Settings& settings)
      : options_(options_for(settings)),
        selected_(accel::open(options_,
                              named<accel::Preference>(accel::kPreferenceNames, settings.prefer),
                              settings.cards)),
        sample_(options_, job_count(settings), 2) {
    step();
  }

  Step step() noexcept override {
    const std::span<accel::Job> jobs = sample_.jobs();
    for (std::size_t first = 0; first < jobs.size(); first += options_.batch) {
      selected_.engine->run(jobs.subspan(first, options_.batch));
    }
    for (const accel::Job& job : jobs) all_ok_ &= job.status == accel::Status::ok;
    return {jobs.size(), options_.max_bytes};
  }

  [[nodiscard]] bool is_right() const override { return all_ok_ && sample_.are_right(); }

  [[nodiscard]] std::map<std::string, std::string> facts() const override {
    std::map<std::string, std::string> facts{{"engine", selected_.name},
                                             {"hardware", selected_.hardware ? "true" : "false"}};
    if (!selected_.passed_over.empty()) facts["passed_over"] = joined(selected_.passed_over, "; ");
    if (options_.op == accel::Op::deflate) {
      double plain = 0;
      double deflated = 0;
      for (const accel::Job& job : sample_.jobs()) {
        plain += static_cast<double>(job.input.size());
        deflated += static_cast<double>(job.produced);
      }
      facts["compression_ratio"] = text("{:.4f}", plain / deflated);
    }
    return facts;
  }

 private:
  accel::Options options_;
  accel::Selected selected_;
  accel::SampleJobs sample_;
  bool all_ok_ = true;
};

}  // namespace

std::vector<Benchmark> accelerator_benchmarks() {
  std::vector<Benchmark> all;
  all.reserve(accel::kOpNames.size());
  for (const std::string_view name : accel::kOpNames) {
#ifndef OFFPATH_HAS_HYPERSCAN
    if (name == "regex") continue;
#endif
    all.push_back({name, make<Accelerator>});
  }
  return all;
}

}  // namespace offpath::micro
