#include <gtest/gtest.h>

#include <cstring>
#include <thread>

#include "accel/queued_engine.h"
#include "accel/sample_jobs.h"
#include "accel/selection.h"
#include "offpath/error.h"
#include "system/random.h"
#ifdef OFFPATH_HAS_DPDK
#include "accel/dpdk/device.h"
#endif

namespace offpath::accel {
namespace {

using Bytes = std::vector<std::byte>;

Bytes from_hex(std::string_view digits) {
  Bytes made;
  for (; !digits.empty(); digits.remove_prefix(2)) {
    made.push_back(static_cast<std::byte>(std::stoi(std::string(digits.substr(0, 2)), {}, 16)));
  }
  return made;
}

Bytes from_text(std::string_view text) {
  const auto bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

Bytes noise(std::size_t size, SeededRandom& random, unsigned values = 256) {
  Bytes made(size);
  for (std::byte& byte : made) byte = static_cast<std::byte>(random.next() % values);
  return made;
}

Options options_for(Op op) {
  return {.op = op, .max_bytes = 5000, .batch = 4, .key = Bytes(32), .trusted_input = true};
}

/// The CPU's library, and each of DPDK's software drivers that takes the options.
std::vector<Selected> engines(const Options& options) {
  std::vector<Selected> all;
  all.push_back(open(options, Preference::cpu));
#ifdef OFFPATH_HAS_DPDK
  std::vector<std::string> problems;
  for (const Candidate& candidate : dpdk_candidates(options.op, {}, true, problems)) {
    Selected selected = open_first(options, {candidate});
    if (selected.name == candidate.name) all.push_back(std::move(selected));
  }
#endif
  return all;
}

struct Answer {
  Status status;
  Bytes output;
  /// Whether anything was left in the buffer.
  bool written;
};

Answer ask(const Selected& selected, const Bytes& input, std::size_t room, Job job = {}) {
  Bytes output(room);
  job.input = input;
  job.output = output;
  selected.engine->run({&job, 1});
  const bool written = output != Bytes(room);
  output.resize(job.produced);
  return {job.status, output, written};
}

bool mentions(const Selected& selected, std::string_view words) {
  for (const std::string& reason : selected.passed_over) {
    if (reason.find(words) != std::string::npos) return true;
  }
  return false;
}

TEST(Engines, GiveKnownAnswers) {
  const Bytes fox = from_text("The quick brown fox jumps over the lazy dog");
  for (const Selected& each : engines(options_for(Op::checksum))) {
    EXPECT_TRUE(ask(each, fox, 4).output == from_hex("39a34f41")) << each.name;
  }
  for (const Selected& each : engines(options_for(Op::hash))) {
    EXPECT_TRUE(ask(each, fox, 32).output ==
                from_hex("d7a8fbb307d7809469ca9abcb0082e4f8d5651e46d3cdb762d02d0bf37c9e592"))
        << each.name;
  }
  for (const Selected& each : engines(options_for(Op::inflate))) {
    EXPECT_TRUE(ask(each, from_hex("cb4f4b5328482cc9d051c8c7600100"), 28).output ==
                from_text("off path, off path, off path"))
        << each.name;
  }
}

/// The fourth test case of the specification, which has associated data and a partial block.
TEST(AesGcm, GivesTheKnownAnswerAndRefusesAnyChange) {
  Bytes associated = from_hex("feedfacedeadbeeffeedfacedeadbeefabaddad2");
  const Bytes plain = from_hex(
      "d9313225f88406e5a55909c5aff5269a86a7a9531534f7da2e4c303d8a318a72"
      "1c3c0c95956809532fcf0e2449a6b525b16aedf5aa0de657ba637b39");
  Bytes sealed = from_hex(
      "42831ec2217774244b7221b784d0d49ce3aa212f2c02a4e035c17e2329aca12e"
      "21d514b25466931c7d8f6a5aac84aa051ba30b396a0aac973d58e091"
      "5bc94fbc3221a5db94fae95ae7121a47");
  Options options = options_for(Op::encrypt);
  options.key = from_hex("feffe9928665731c6d6a8f9467308308");
  options.associated_bytes = associated.size();
  Job job{.associated = associated};
  std::memcpy(job.nonce.data(), from_hex("cafebabefacedbaddecaf888").data(), kNonceBytes);
  for (const Selected& each : engines(options)) {
    EXPECT_TRUE(ask(each, plain, 100, job).output == sealed) << each.name;
    EXPECT_EQ(ask(each, plain, 100).status, Status::invalid) << each.name;
  }
  options.op = Op::decrypt;
  for (const Selected& each : engines(options)) {
    for (const std::span<std::byte> part : {std::span(sealed), {associated}, {job.nonce}}) {
      for (std::byte& byte : part) {
        byte ^= std::byte{0x10};
        const Answer answer = ask(each, sealed, 100, job);
        ASSERT_TRUE(answer.status == Status::refused && !answer.written) << each.name;
        byte ^= std::byte{0x10};
      }
    }
    EXPECT_EQ(ask(each, Bytes(kTagBytes), 100, job).status, Status::refused) << each.name;
    EXPECT_TRUE(ask(each, sealed, 100, job).output == plain) << each.name;
  }
}

TEST(Engines, UndoEachOthersWork) {
  SeededRandom random(1);
  for (const auto& [there, back] :
       {std::pair(Op::encrypt, Op::decrypt), {Op::deflate, Op::inflate}}) {
    const std::vector<Selected> undoers = engines(options_for(back));
    for (const Selected& doer : engines(options_for(there))) {
      for (const std::size_t size : {1, 15, 16, 17, 1000, 5000}) {
        for (const unsigned values : {1, 5, 256}) {
          const Bytes plain = noise(size, random, values);
          const Bytes changed = ask(doer, plain, max_output(options_for(there))).output;
          EXPECT_TRUE(there == Op::encrypt || size < 1000 || values > 5 ||
                      changed.size() < size / 2);
          for (const Selected& undoer : undoers) {
            ASSERT_TRUE(ask(undoer, changed, size).output == plain)
                << doer.name << " to " << undoer.name << " at " << size;
          }
        }
      }
    }
  }
}

TEST(Engines, KeepABadJobFromItsNeighboursInAndAcrossBatches) {
  for (const Op op : {Op::checksum, Op::hash, Op::encrypt, Op::decrypt, Op::deflate, Op::inflate}) {
    const Options options = options_for(op);
    const Bytes huge(2 * options.max_bytes);
    for (const Selected& each : engines(options)) {
      SampleJobs sample(options, 11, 3);
      const std::span<Job> jobs = sample.jobs();
      std::vector<Job> mixed(jobs.begin(), jobs.end());
      mixed[1].input = {};
      mixed[4].input = huge;
      mixed[5].output = mixed[5].output.first(3);
      each.engine->run(mixed);
      for (std::size_t at = 0; at < mixed.size(); ++at) {
        const Status wanted = at == 1 || at == 4 ? Status::invalid : Status::ok;
        ASSERT_EQ(mixed[at].status, at == 5 ? Status::no_room : wanted) << each.name << at;
        if (mixed[at].status == Status::ok) jobs[at] = mixed[at];
      }
      EXPECT_FALSE(sample.are_right());
      for (const std::size_t at : {1, 4, 5}) each.engine->run(jobs.subspan(at, 1));
      EXPECT_TRUE(sample.are_right()) << each.name;
      jobs[10].output[2] ^= std::byte{1};
      EXPECT_FALSE(sample.are_right()) << each.name;
    }
  }
}

TEST(Inflate, RefusesCorruptStreamsAndStaysWithinItsBuffer) {
  for (const bool trusted : {false, true}) {
    Options options = options_for(Op::inflate);
    options.trusted_input = trusted;
    SampleJobs sample(options, 1, 4);
    const Bytes whole(sample.jobs()[0].input.begin(), sample.jobs()[0].input.end());
    for (const Selected& each : engines(options)) {
      const auto status = [&](const Bytes& input) { return ask(each, input, 5000).status; };
      for (std::size_t size = 1; !trusted && size + 4 < whole.size(); size += 197) {
        ASSERT_EQ(status({whole.data(), whole.data() + size}), Status::refused)
            << each.name << size;
      }
      Bytes longer = whole;
      longer.resize(whole.size() + 20);
      EXPECT_EQ(status(longer), Status::refused) << each.name;
      // A reserved block type, a stored block whose lengths disagree, and a match before the start.
      for (const char* corrupt : {"0700000000", "0102000000aaaa", "030200"}) {
        EXPECT_EQ(status(from_hex(corrupt)), Status::refused) << each.name << corrupt;
      }
      EXPECT_EQ(ask(each, whole, 4999).status, Status::no_room) << each.name;
      EXPECT_EQ(status(whole), Status::ok) << each.name;
    }
  }
}

#ifdef OFFPATH_HAS_HYPERSCAN
TEST(Regex, ListsEachPatternThatMatchesOnce) {
  Options options = options_for(Op::regex);
  options.patterns = {"/etc/(passwd|shadow)", "^POST", R"(\d{3}-\d\d)", "(?i)get"};
  const Selected regex = open(options, Preference::dpdk);
  EXPECT_EQ(regex.name, "hyperscan");
  const Bytes request = from_text("GET /etc/shadow /etc/passwd POST 12-34");
  EXPECT_TRUE(ask(regex, request, 16).output == from_hex("0000000003000000"));
  EXPECT_EQ(ask(regex, request, 4).status, Status::no_room);
  const Answer none = ask(regex, from_text("nothing"), 16);
  EXPECT_TRUE(none.status == Status::ok && none.output.empty());
  options.patterns = {"(unclosed"};
  EXPECT_THROW(open(options), Error);
}
#endif

/// Claims to be hardware, and changes what the CPU's library gives.
Candidate faulty(Op op, void (*spoil)(Job&)) {
  struct Spoiling final : Engine {
    std::unique_ptr<Engine> honest;
    void (*spoil)(Job&) = nullptr;

    void run(std::span<Job> jobs) noexcept override {
      honest->run(jobs);
      for (Job& job : jobs) spoil(job);
    }
  };
  return {"card", true, [=](const Options& options) {
            auto engine = std::make_unique<Spoiling>();
            engine->honest = cpu_candidate(op).make(options);
            engine->spoil = spoil;
            return engine;
          }};
}

TEST(Selection, TakesAnEngineOnlyIfItPassesTheProbe) {
  const auto expect_fallback = [](Op op, const Candidate& candidate, std::string_view reason) {
    Options options = options_for(op);
    options.trusted_input = false;
    const Selected selected = open_first(options, {candidate});
    EXPECT_TRUE(selected.name == cpu_candidate(op).name && !selected.hardware) << reason;
    EXPECT_TRUE(mentions(selected, reason)) << reason;
  };
  const auto wrong = [](Job& job) { job.output[1] ^= std::byte{1}; };
  const auto wrong_if_large = [](Job& job) { job.produced -= job.input.size() > 2000 ? 1 : 0; };
  const auto credulous = [](Job& job) { job.status = Status::ok; };
  const auto unable = [](const Options&) -> std::unique_ptr<Engine> { throw Error("cannot"); };
  expect_fallback(Op::checksum, faulty(Op::checksum, wrong), "card: it does not give the known");
  expect_fallback(Op::deflate, faulty(Op::deflate, wrong), "results are wrong");
  expect_fallback(Op::encrypt, faulty(Op::encrypt, wrong_if_large), "results are wrong");
  expect_fallback(Op::decrypt, faulty(Op::decrypt, credulous), "accepts a wrong tag");
  expect_fallback(Op::inflate, faulty(Op::inflate, credulous), "accepts a corrupt stream");
  expect_fallback(Op::deflate, {"card", true, unable}, "card: cannot");

  const Selected sound = open_first(options_for(Op::hash), {faulty(Op::hash, [](Job&) {})});
  EXPECT_TRUE(sound.name == "card" && sound.hardware && sound.passed_over.empty());
}

TEST(Selection, AnEngineThatBadInputStopsGetsOnlyTrustedInput) {
  static bool stopped = false;
  const auto brittle = [](Job& job) {
    stopped |= job.status != Status::ok;
    if (stopped) job.status = Status::failed;
  };
  for (const Op op : {Op::decrypt, Op::inflate}) {
    stopped = false;
    Options options = options_for(op);
    EXPECT_TRUE(open_first(options, {faulty(op, brittle)}).hardware);
    options.trusted_input = false;
    const Selected selected = open_first(options, {faulty(op, brittle)});
    EXPECT_TRUE(!selected.hardware && mentions(selected, "card: it stops working after"));
  }
}

TEST(Selection, RefusesOptionsThatNoEngineTakes) {
  EXPECT_THROW(open({.op = Op::encrypt, .key = Bytes(24)}), Error);
  EXPECT_THROW(open({.op = Op::regex}), Error);
  EXPECT_THROW(open({.max_bytes = 0}), Error);
  EXPECT_THROW(open({.batch = kMaxBatch + 1}), Error);
}

#ifdef OFFPATH_HAS_DPDK
TEST(Dpdk, SoftwareDriversAreUsedOnlyIfAskedForAndAreNeverHardware) {
  // No NIC has this address.
  const std::vector<std::string> cards{"0000:00:00.0"};
#ifdef RTE_COMPRESS_ISAL
  constexpr std::size_t kCompressors = 3;
#else
  constexpr std::size_t kCompressors = 2;  // As in Debian's DPDK for arm64.
#endif
  for (const Op op : {Op::hash, Op::encrypt, Op::decrypt, Op::deflate, Op::inflate}) {
    const std::vector<Selected> all = engines(options_for(op));
    ASSERT_EQ(all.size(), op == Op::deflate || op == Op::inflate ? kCompressors : 2U) << int(op);
    for (const Selected& each : all) EXPECT_FALSE(each.hardware);
    EXPECT_EQ(open(options_for(op), Preference::dpdk).name, all[1].name);
    const Selected selected = open(options_for(op), Preference::hardware, cards);
    EXPECT_EQ(selected.name, all[0].name);
    EXPECT_TRUE(mentions(selected, "cannot open 0000:00:00.0"));
  }
}

TEST(Dpdk, WhatItsDriversCannotDoGoesToTheCpu) {
  const auto expect_cpu = [](const Options& options, std::string_view reason) {
    const Selected selected = open(options, Preference::dpdk);
    EXPECT_TRUE(selected.name == "isa-l" && mentions(selected, reason)) << reason;
  };
  expect_cpu({.op = Op::checksum}, "has no checksum");
  expect_cpu({.op = Op::deflate, .max_bytes = 1U << 16U}, "more than a DPDK buffer has");
}

TEST(Dpdk, ACardsQueueIsNotLeasedAgainIfItsLastOpFailed) {
  const Device card{0, "card", true, [](std::uint8_t) -> std::uint16_t { return 1; }};
  {
    QueueLease recovered(card);
    recovered.record(false);
    recovered.record(true);
  }
  QueueLease(card).record(false);
  EXPECT_THROW(QueueLease{card}, Error);
}

TEST(Dpdk, EachThreadHasAQueueOfItsOwnUntilTheyRunOut) {
  const Options options = options_for(Op::encrypt);
  std::vector<Selected> opened;
  while (opened.empty() || opened.back().name != "openssl") {
    ASSERT_LT(opened.size(), 20U);
    opened.push_back(open(options, Preference::dpdk));
  }
  EXPECT_TRUE(mentions(opened.back(), "all its queues are in use"));
  const auto work = [&](std::size_t number) {
    SampleJobs sample(options, 9, number);
    for (int round = 0; round < 200; ++round) opened[number].engine->run(sample.jobs());
    EXPECT_TRUE(sample.are_right());
  };
  std::thread other(work, 0);
  work(1);
  other.join();
  opened.clear();
  EXPECT_EQ(open(options, Preference::dpdk).name, "dpdk:crypto_openssl");
}
#endif

/// As hardware does, it takes few jobs at a time and answers later. It rejects inputs of two bytes,
/// and never answers for one of three.
struct SlowQueue {
  std::array<std::size_t, kMaxBatch> sizes{};
  std::array<bool, kMaxBatch> answered{};
  std::vector<std::size_t> inside;
  int polls = 0;

  void load(std::size_t slot, const Job& job) {
    sizes[slot] = job.input.size();
    answered[slot] = false;
  }
  std::size_t submit(std::size_t first, std::size_t /*count*/) {
    if (inside.size() == 2 || was_rejected(first)) return 0;
    inside.push_back(first);
    return 1;
  }
  [[nodiscard]] bool was_rejected(std::size_t slot) const { return sizes[slot] == 2; }
  std::size_t reap() {
    if (++polls % 5 != 0 || inside.empty() || sizes[inside.back()] == 3) return 0;
    answered[inside.back()] = true;
    inside.pop_back();
    return 1;
  }
  void unload(std::size_t slot, Job& job) {
    job.status = answered[slot] ? Status::ok : Status::refused;
  }
};

TEST(QueuedEngine, WaitsForASlowDeviceAndGivesUpOnAStuckOne) {
  static Nanos time = 0;
  // The engine will not free it, and this keeps it from being reported as a leak.
  static auto* const queue = new SlowQueue;
  QueuedEngine<SlowQueue> engine(std::unique_ptr<SlowQueue>(queue), options_for(Op::checksum),
                                 []() noexcept { return time += 100 * kMillisecond; });
  const Bytes input(3);
  Bytes output(4);
  const auto statuses = [&](std::initializer_list<std::size_t> sizes) {
    std::vector<Job> jobs;
    for (const std::size_t size : sizes) jobs.push_back({std::span(input).first(size), output});
    engine.run(jobs);
    std::string letters;
    for (const Job& job : jobs) letters += "ornif"[int(job.status)];
    return letters;
  };
  EXPECT_EQ(statuses({1, 2, 1, 1, 1, 0, 2, 2, 1, 1}), "oroooirroo");
  EXPECT_EQ(statuses({1, 1, 1, 1, 3, 1}), "ooooff");
  const int polls = queue->polls;
  EXPECT_EQ(statuses({1}), "f");
  EXPECT_EQ(queue->polls, polls);
}

}  // namespace
}  // namespace offpath::accel
