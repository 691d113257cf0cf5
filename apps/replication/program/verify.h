#pragma once

#include <ostream>
#include <variant>

#include "wire/inquiry.h"

namespace offpath::replication {

/// A running replica, a primary's or a replica's directory, or any other directory.
using Copy = std::variant<Server, std::filesystem::path>;

/// Compares names, types, modes, contents and link targets with the first copy's, prints what
/// differs, and says whether nothing does. Throws `Error`.
bool verify(const std::vector<Copy>& copies, const Reach& reach, std::ostream& out);

}  // namespace offpath::replication
