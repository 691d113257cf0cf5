#include "active/object_file.h"

#include <libelf.h>

#include "system/handles.h"

namespace offpath::active {
namespace {

constexpr std::string_view kCodeSection = "offpath.step";

using Sections = std::map<std::string_view, Bytes>;

Bytes part_of(Bytes bytes, std::size_t offset, std::size_t length = SIZE_MAX) noexcept {
  const Bytes rest = bytes.subspan(std::min(offset, bytes.size()));
  return rest.first(std::min(length, rest.size()));
}

/// They lie in `image`, which libelf may write to.
Sections sections_of(std::vector<std::byte>& image) {
  elf_version(EV_CURRENT);
  const Handle<Elf, elf_end> file(elf_memory(reinterpret_cast<char*>(image.data()), image.size()));
  const Elf64_Ehdr* header = file ? elf64_getehdr(file.get()) : nullptr;
  if (header == nullptr || header->e_machine != EM_BPF || header->e_ident[EI_DATA] != ELFDATA2LSB) {
    fail("it is no eBPF object file. Make one with \"offpath compile\"");
  }
  std::vector<Elf64_Shdr> headers;
  for (Elf_Scn* each = nullptr; (each = elf_nextscn(file.get(), each)) != nullptr;) {
    if (const Elf64_Shdr* its = elf64_getshdr(each))
      std::memcpy(&headers.emplace_back(), its, sizeof *its);
  }
  const auto bytes_for = [&](const Elf64_Shdr& its) {
    return part_of(image, its.sh_offset, its.sh_size);
  };
  if (header->e_shstrndx - std::size_t{1} >= headers.size()) fail("the object file is damaged");
  Sections sections;
  for (const Elf64_Shdr& each : headers) {
    const std::string_view rest =
        text_of(part_of(bytes_for(headers[header->e_shstrndx - 1]), each.sh_name));
    sections[rest.substr(0, rest.find('\0'))] = bytes_for(each);
  }
  return sections;
}

/// The start of both `.BTF` and `.BTF.ext`. Their second tables are the strings, and the lines.
struct BtfHeader {
  std::uint32_t magic;
  std::uint32_t length;
  std::array<std::uint32_t, 2> first_table;
  std::array<std::uint32_t, 2> second_table;
};

Bytes second_table_of(Bytes section) noexcept {
  Bytes front = section;
  const auto header = take<BtfHeader>(front).value_or(BtfHeader{});
  return part_of(part_of(section, header.length), header.second_table[0], header.second_table[1]);
}

std::map<std::size_t, ObjectFile::Line> lines_in(Bytes strings, Bytes table) {
  const auto string_at = [strings](std::uint32_t offset) {
    const std::string_view rest = text_of(part_of(strings, offset, 500));
    return rest.substr(0, rest.find('\0'));
  };
  using Record = std::array<std::uint32_t, 4>;
  std::map<std::size_t, ObjectFile::Line> lines;
  if (take<std::uint32_t>(table) != sizeof(Record)) return lines;
  while (const auto heading = take<std::array<std::uint32_t, 2>>(table)) {
    const auto [section, count] = *heading;
    for (std::uint32_t i = 0; i < count && table.size() >= sizeof(Record); ++i) {
      const auto [offset, file, source, place] = take<Record>(table).value_or(Record{});
      const std::uint32_t number = place >> 10U;
      if (string_at(section) != kCodeSection || number == 0 || offset / 8 >= Code::kMaxInstructions)
        continue;
      lines[offset / 8] = {std::string(string_at(file)), number, std::string(string_at(source))};
    }
  }
  return lines;
}

}  // namespace

ObjectFile::ObjectFile(Bytes bytes) {
  if (bytes.size() > kMaxBytes) fail("an object file may have {}", size_text(kMaxBytes));
  std::vector<std::byte> image(bytes.begin(), bytes.end());
  Sections sections = sections_of(image);
  const auto about = take<std::array<std::uint32_t, 2>>(sections["offpath.about"]);
  const Bytes step = sections[kCodeSection];
  if (!about || step.empty()) fail("it has no function: one begins with OFFPATH_BEGIN");
  if ((*about)[0] != OFFPATH_FUNCTION_FORMAT) {
    fail("it has format {}, and this release reads {}", (*about)[0], OFFPATH_FUNCTION_FORMAT);
  }
  code.state_bytes = (*about)[1];
  code.instructions.resize(step.size() / sizeof(Instruction));
  copy_to(step.first(step.size() / 8 * 8),
          std::as_writable_bytes(std::span(code.instructions)).data());
  if (const auto offset = take<std::uint64_t>(sections[".reloffpath.step"]))
    first_relocated = *offset / 8;
  lines = lines_in(second_table_of(sections[".BTF"]), second_table_of(sections[".BTF.ext"]));
}

std::string ObjectFile::explain(const Rejection& rejection) const {
  const auto after = lines.upper_bound(rejection.instruction);
  if (after == lines.begin())
    return text("instruction {}: {}", rejection.instruction, rejection.what());
  const Line& line = std::prev(after)->second;
  const std::string where = text("{}:{}: {}", line.file, line.number, rejection.what());
  return line.source.empty() ? where : text("{}\n{:5} | {}", where, line.number, line.source);
}

}  // namespace offpath::active
