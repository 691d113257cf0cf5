#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <openssl/evp.h>
#ifdef OFFPATH_HAS_HYPERSCAN
#include <hs/hs.h>
#endif

#include <algorithm>
#include <cstring>
#include <numeric>

#include "accel/candidate.h"
#include "accel/job_rules.h"
#include "system/failure.h"
#include "system/handles.h"

namespace offpath::accel {
namespace {

/// ISA-L and OpenSSL's tag take input through pointers that are not const.
unsigned char* raw(std::span<const std::byte> bytes) noexcept {
  return reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data()));
}

struct Result {
  Status status;
  std::size_t produced = 0;
};

/// `Work` is made from the options, and called with a job and the part of its output to fill.
template <class Work>
class CpuEngine final : public Engine {
 public:
  explicit CpuEngine(const Options& options) : options_(options), work_(options) {}

  void run(std::span<Job> jobs) noexcept override {
    for (Job& job : jobs) {
      if (!admit(options_, job)) continue;
      const Result result = work_(job, job.output.first(room_for(options_, job)));
      finish(options_, job, result.status, result.produced);
    }
  }

 private:
  Options options_;
  Work work_;
};

struct Checksum {
  explicit Checksum(const Options& /*options*/) {}

  Result operator()(const Job& job, std::span<std::byte> out) const noexcept {
    const std::uint32_t crc = crc32_gzip_refl(0, raw(job.input), job.input.size());
    std::memcpy(out.data(), &crc, sizeof crc);
    return {Status::ok, sizeof crc};
  }
};

class Hash {
 public:
  explicit Hash(const Options& /*options*/) {
    if (!context_ || EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) != 1) {
      fail("OpenSSL has no SHA-256");
    }
  }

  Result operator()(const Job& job, std::span<std::byte> out) noexcept {
    const bool done = EVP_DigestInit_ex(context_.get(), nullptr, nullptr) == 1 &&
                      EVP_DigestUpdate(context_.get(), job.input.data(), job.input.size()) == 1 &&
                      EVP_DigestFinal_ex(context_.get(), raw(out), nullptr) == 1;
    return {done ? Status::ok : Status::failed, kHashBytes};
  }

 private:
  Handle<EVP_MD_CTX, EVP_MD_CTX_free> context_{EVP_MD_CTX_new()};
};

class AesGcm {
 public:
  explicit AesGcm(const Options& options) : encrypts_(options.op == Op::encrypt) {
    const EVP_CIPHER* cipher = options.key.size() == 16 ? EVP_aes_128_gcm() : EVP_aes_256_gcm();
    if (!context_ || EVP_CipherInit_ex(context_.get(), cipher, nullptr, raw(options.key), nullptr,
                                       encrypts_ ? 1 : 0) != 1) {
      fail("OpenSSL has no AES-GCM");
    }
  }

  Result operator()(const Job& job, std::span<std::byte> out) noexcept {
    if (encrypts_) {
      const std::size_t size = job.input.size();
      const bool done = transform(job, size) && conclude() &&
                        exchange_tag(EVP_CTRL_GCM_GET_TAG, out.subspan(size));
      return {done ? Status::ok : Status::failed, size + kTagBytes};
    }
    const std::size_t size = job.input.size() - kTagBytes;
    const bool ran =
        transform(job, size) && exchange_tag(EVP_CTRL_GCM_SET_TAG, job.input.subspan(size));
    if (ran && conclude()) return {Status::ok, size};
    std::fill_n(out.begin(), size, std::byte{0});
    return {ran ? Status::refused : Status::failed};
  }

 private:
  bool transform(const Job& job, std::size_t size) noexcept {
    int written = 0;
    const auto update = [&](unsigned char* to, std::span<const std::byte> from) {
      return from.empty() || EVP_CipherUpdate(context_.get(), to, &written, raw(from),
                                              static_cast<int>(from.size())) == 1;
    };
    return EVP_CipherInit_ex(context_.get(), nullptr, nullptr, nullptr, raw(job.nonce), -1) == 1 &&
           update(nullptr, job.associated) && update(raw(job.output), job.input.first(size));
  }

  bool conclude() noexcept {
    unsigned char nothing = 0;
    int written = 0;
    return EVP_CipherFinal_ex(context_.get(), &nothing, &written) == 1;
  }

  bool exchange_tag(int request, std::span<const std::byte> tag) noexcept {
    return EVP_CIPHER_CTX_ctrl(context_.get(), request, kTagBytes, raw(tag)) == 1;
  }

  Handle<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free> context_{EVP_CIPHER_CTX_new()};
  bool encrypts_;
};

class Deflate {
 public:
  explicit Deflate(const Options& /*options*/) : scratch_(ISAL_DEF_LVL1_DEFAULT) {}

  Result operator()(const Job& job, std::span<std::byte> out) noexcept {
    isal_deflate_stateless_init(&stream_);
    stream_.level = 1;
    stream_.level_buf = scratch_.data();
    stream_.level_buf_size = scratch_.size();
    stream_.end_of_stream = 1;
    stream_.next_in = raw(job.input);
    stream_.avail_in = job.input.size();
    stream_.next_out = raw(out);
    stream_.avail_out = out.size();
    const int result = isal_deflate_stateless(&stream_);
    if (result == COMP_OK) return {Status::ok, stream_.total_out};
    return {result == STATELESS_OVERFLOW ? Status::no_room : Status::failed};
  }

 private:
  isal_zstream stream_{};
  std::vector<std::uint8_t> scratch_;
};

class Inflate {
 public:
  explicit Inflate(const Options& /*options*/) {}

  Result operator()(const Job& job, std::span<std::byte> out) noexcept {
    isal_inflate_init(&state_);
    state_.next_in = raw(job.input);
    state_.avail_in = job.input.size();
    state_.next_out = raw(out);
    state_.avail_out = out.size();
    const int result = isal_inflate_stateless(&state_);
    if (result == ISAL_DECOMP_OK && state_.avail_in == 0) return {Status::ok, state_.total_out};
    return {result == ISAL_OUT_OVERFLOW ? Status::no_room : Status::refused};
  }

 private:
  inflate_state state_{};
};

#ifdef OFFPATH_HAS_HYPERSCAN
class Regex {
 public:
  explicit Regex(const Options& options) {
    const std::size_t count = options.patterns.size();
    std::vector<const char*> patterns(count);
    std::transform(options.patterns.begin(), options.patterns.end(), patterns.begin(),
                   [](const std::string& pattern) { return pattern.c_str(); });
    const std::vector<unsigned> flags(count, HS_FLAG_SINGLEMATCH);
    matches_.resize(count);
    std::iota(matches_.begin(), matches_.end(), 0);

    hs_database_t* database = nullptr;
    hs_compile_error_t* error = nullptr;
    if (hs_compile_multi(patterns.data(), flags.data(), matches_.data(), count, HS_MODE_BLOCK,
                         nullptr, &database, &error) != HS_SUCCESS) {
      const Handle<hs_compile_error_t, hs_free_compile_error> owned(error);
      if (error == nullptr) fail("Hyperscan does not run on this CPU");
      if (error->expression < 0) fail("the patterns do not compile: {}", error->message);
      fail("the pattern \"{}\" does not compile: {}", patterns[error->expression], error->message);
    }
    database_.reset(database);
    hs_scratch_t* scratch = nullptr;
    if (hs_alloc_scratch(database, &scratch) != HS_SUCCESS) fail("no memory for the patterns");
    scratch_.reset(scratch);
  }

  Result operator()(const Job& job, std::span<std::byte> out) noexcept {
    matches_.clear();
    const auto* bytes = reinterpret_cast<const char*>(job.input.data());
    if (hs_scan(database_.get(), bytes, job.input.size(), 0, scratch_.get(), on_match, this) !=
        HS_SUCCESS) {
      return {Status::failed};
    }
    std::sort(matches_.begin(), matches_.end());
    const std::span<const std::byte> found = std::as_bytes(std::span(matches_));
    if (found.size() > out.size()) return {Status::no_room};
    std::copy(found.begin(), found.end(), out.begin());
    return {Status::ok, found.size()};
  }

 private:
  static int on_match(unsigned pattern, unsigned long long /*from*/, unsigned long long /*to*/,
                      unsigned /*flags*/, void* self) noexcept {
    static_cast<Regex*>(self)->matches_.push_back(pattern);
    return 0;
  }

  Handle<hs_database_t, hs_free_database> database_;
  Handle<hs_scratch_t, hs_free_scratch> scratch_;
  /// Has room for every pattern, and each matches once.
  std::vector<std::uint32_t> matches_;
};
#endif

template <class Work>
Candidate library(const char* name) {
  return {name, false,
          [](const Options& options) { return std::make_unique<CpuEngine<Work>>(options); }};
}

}  // namespace

Candidate cpu_candidate(Op op) {
  switch (op) {
    case Op::checksum:
      return library<Checksum>("isa-l");
    case Op::hash:
      return library<Hash>("openssl");
    case Op::encrypt:
    case Op::decrypt:
      return library<AesGcm>("openssl");
    case Op::deflate:
      return library<Deflate>("isa-l");
    case Op::inflate:
      return library<Inflate>("isa-l");
    case Op::regex:
      break;
  }
#ifdef OFFPATH_HAS_HYPERSCAN
  return library<Regex>("hyperscan");
#else
  fail("this was built without Vectorscan or Hyperscan, so it has no regex");
#endif
}

}  // namespace offpath::accel
