/// Copies a file into a volume, and returns once a replica has it on disk.
///
///     replicate FILE DIRECTORY REPLICA_PORT

#include <offpath/replication.h>

#include <cstdlib>
#include <fstream>
#include <iostream>

namespace {

void require(std::error_code error) {
  if (error) throw std::system_error(error);
}

}  // namespace

int main(int count, char** arguments) try {
  const char* secret = secure_getenv("OFFPATH_REPLICATION_SECRET");
  if (count != 4 || secret == nullptr) {
    std::cerr << "usage: OFFPATH_REPLICATION_SECRET=... replicate FILE DIRECTORY REPLICA_PORT\n";
    return 2;
  }
  std::ifstream file(arguments[1], std::ios::binary);
  if (!file) throw std::runtime_error("the file cannot be opened");
  const auto port = static_cast<std::uint16_t>(std::stoi(arguments[3]));
  const std::shared_ptr<offpath::replication::Volume> volume = offpath::replication::open(
      {.directory = arguments[2], .replicas = {{"127.0.0.1", port}}, .secret = secret});

  const std::string name = std::filesystem::path(arguments[1]).filename();
  require(volume->create(name, 0644));
  std::vector<char> buffer(128 << 10);
  std::uint64_t offset = 0;
  for (; file.read(buffer.data(), std::ssize(buffer)).gcount() > 0; offset += file.gcount()) {
    require(volume->write(name, offset, std::as_bytes(std::span(buffer).first(file.gcount()))));
  }
  if (file.bad()) throw std::runtime_error("the file cannot be read");
  require(volume->fsync());
  std::cout << offset << " bytes are on both disks\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
