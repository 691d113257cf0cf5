#include "system/bluefield.h"

#include <sys/utsname.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace offpath {

bool on_bluefield_soc() {
  namespace fs = std::filesystem;
  utsname system{};
  uname(&system);
  std::string product;
  std::getline(std::ifstream("/sys/class/dmi/id/product_name"), product);
  std::error_code absent;
  const auto is_on_chip = [](const fs::directory_entry& device) {
    return device.path().filename().string().starts_with("MLNXBF");
  };
  return std::string_view(system.machine) == "aarch64" &&
         (product.find("BlueField") != std::string::npos ||
          std::any_of(fs::directory_iterator("/sys/bus/platform/devices", absent), {}, is_on_chip));
}

}  // namespace offpath
