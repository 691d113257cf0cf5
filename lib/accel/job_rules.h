/// What every engine requires of options and jobs, so that all refuse the same ones.
#pragma once

#include "accel/engine.h"

namespace offpath::accel {

/// Throws `Error` if no engine could take them.
void validate(const Options& options);

std::size_t max_input(const Options& options) noexcept;

/// Whether the job may start. If not, it has its status.
bool admit(const Options& options, Job& job) noexcept;

/// How much of its output the job may fill.
std::size_t room_for(const Options& options, const Job& job) noexcept;

/// Gives the job its status, once an engine has made that many bytes for it.
void finish(const Options& options, Job& job, Status status, std::size_t produced) noexcept;

}  // namespace offpath::accel
