#include <algorithm>
#include <fstream>

#include "active/object_file.h"
#include "active/shelf.h"

namespace offpath::active {
namespace {

std::uint64_t bits_of(const std::vector<RegionId>& regions) {
  std::uint64_t bits = 0;
  for (const RegionId id : regions) {
    require_range("a region's id", id, 0, kMaxRegion);
    bits |= std::uint64_t{1} << id;
  }
  return bits;
}

}  // namespace

Function::Function(Bytes object) {
  const ObjectFile file(object);
  try {
    if (file.first_relocated) {
      throw Rejection(
          *file.first_relocated,
          "it uses a global variable, a table of constants or a function that is not inlined");
    }
    program_ = std::make_shared<Program>(file.code);
  } catch (const Rejection& rejection) {
    throw Error(file.explain(rejection));
  }
}

Function Function::from_file(const std::filesystem::path& object) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(object, error);
  std::vector<char> bytes(error ? 0 : std::min<std::uintmax_t>(size, ObjectFile::kMaxBytes + 1));
  if (error || !std::ifstream(object, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
    fail("cannot read {}: {}", object.native(), error ? error.message() : error_text(errno));
  }
  return Function(std::as_bytes(std::span(bytes)));
}

Registry::Registry() : shelf_(std::make_shared<Shelf>()) {}

std::span<std::byte> Registry::add_region(RegionId id, std::size_t bytes, Exposure exposure) {
  return shelf_->add_region(id, bytes, exposure);
}

void Registry::load(FunctionId id, const Function& function, const Grant& grant) {
  require_range("a grant's steps", grant.steps, 1, kMostSteps);
  shelf_->put(id, function.program_,
              {bits_of(grant.reads), bits_of(grant.writes), bits_of(grant.atomics), grant.steps,
               grant.runs_on_clients});
}

void Registry::unload(FunctionId id) { shelf_->put(id, nullptr, {}); }

std::span<std::byte> Shelf::add_region(RegionId id, std::size_t bytes, Exposure exposure) {
  require_range("a region's id", id, 0, kMaxRegion);
  const std::scoped_lock lock(mutex_);
  if (is_sealed_) fail("regions must be added before the first node is made");
  if (std::ranges::count(regions_, id, &OwnRegion::id) > 0)
    fail("there is a region {} already", id);
  regions_.push_back({id, Memory(bytes, Memory::Sharing::between_processes), exposure});
  return regions_.back().memory.bytes();
}

const std::deque<Shelf::OwnRegion>& Shelf::seal() {
  const std::scoped_lock lock(mutex_);
  is_sealed_ = true;
  return regions_;
}

void Shelf::put(FunctionId id, std::shared_ptr<const Program> program, const Rights& rights) {
  require_range("a function's id", id, 0, kMaxFunction);
  const std::scoped_lock lock(mutex_);
  changed_in_[id] = version_ + 1;
  functions_[id] =
      program ? std::make_shared<Loaded>(Loaded{std::move(program), rights, changed_in_[id]})
              : nullptr;
  version_.store(changed_in_[id], std::memory_order_release);
}

std::shared_ptr<const Loaded> Shelf::find(FunctionId id) const {
  const std::scoped_lock lock(mutex_);
  return functions_[id];
}

Changes Shelf::changes_after(std::uint32_t version) const {
  Changes changes{};
  if (version == this->version()) return changes;
  const std::scoped_lock lock(mutex_);
  for (std::size_t id = 0; id <= kMaxFunction; ++id) {
    changes[id / 64] |= std::uint64_t{changed_in_[id] > version} << id % 64;
  }
  return changes;
}

}  // namespace offpath::active
