#include "active/program.h"

#include <rte_bpf.h>
#include <rte_errno.h>
#include <rte_log.h>

#include <charconv>
#include <cstdio>
#include <mutex>
#include <utility>

#include "active/checker.h"
#include "active/detours.h"

namespace offpath::active {
namespace {

static_assert(sizeof(ebpf_insn) == sizeof(Instruction));

/// DPDK tells why it refuses a program only in its log.
std::pair<rte_bpf*, std::string> load_with_log(const rte_bpf_prm& parameters) {
  static std::mutex mutex;
  static thread_local std::string log;
  const auto keep = [](void*, const char* bytes, std::size_t size) {
    log.append(bytes, size);
    return static_cast<ssize_t>(size);
  };
  // It stays open, since another thread may still be writing to it.
  static std::FILE* const stream = fopencookie(nullptr, "w", {nullptr, keep, nullptr, nullptr});
  const std::scoped_lock lock(mutex);
  std::FILE* usual = rte_log_get_stream();
  rte_openlog_stream(stream);
  rte_bpf* loaded = rte_bpf_load(&parameters);
  rte_openlog_stream(usual);
  return {loaded, std::exchange(log, {})};
}

/// Its lines read as "evaluate: memory boundary violation at pc: 12".
[[noreturn]] void refuse_as_in(std::string_view log, const Detoured& code) {
  constexpr std::string_view kMark = " at pc:";
  log = log.substr(0, log.find('\n'));
  const std::size_t mark = log.find(kMark);
  if (mark == std::string_view::npos)
    fail("DPDK cannot load it: {} {}", error_text(rte_errno), log);
  std::string_view number = log.substr(mark + kMark.size());
  if (number.starts_with(' ')) number.remove_prefix(1);
  std::size_t instruction = 0;
  std::from_chars(number.begin(), number.end(), instruction);
  const std::size_t prefix = log.rfind(": ", mark);
  const std::size_t start = prefix == std::string_view::npos ? 0 : prefix + 2;
  const std::string_view why = log.substr(start, mark - start);
  throw Rejection(code.origins.at(instruction),
                  text("DPDK's verifier refuses it: {}{}", why,
                       why.starts_with("memory boundary") ? ". Use OFFPATH_INDEX" : ""));
}

}  // namespace

Program::Program(Code code) : code_(std::move(code)) {
  require_safe(code_);
  const Detoured detoured(code_);
  rte_bpf_prm parameters{};
  parameters.ins = reinterpret_cast<const ebpf_insn*>(detoured.instructions.data());
  parameters.nb_ins = detoured.instructions.size();
  parameters.prog_arg = {RTE_BPF_ARG_PTR, code_.frame_bytes(), 0};
  const auto [loaded, log] = load_with_log(parameters);
  if (loaded == nullptr) refuse_as_in(log, detoured);
  loaded_.reset(loaded, rte_bpf_destroy);
  rte_bpf_jit jit{};
  rte_bpf_get_jit(loaded, &jit);
  compiled_ = {jit.func};
  if (jit.func == nullptr) fail("DPDK cannot compile it for this machine: {}", log);
}

std::uint64_t Program::interpret(offpath_frame* frame) const noexcept {
  return rte_bpf_exec(loaded_.get(), frame);
}

}  // namespace offpath::active
