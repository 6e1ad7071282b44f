// The functions that machine code calls.
#pragma once

#include <span>

namespace guardjit::runtime {

struct EntryPoint {
  const char* name;
  const void* address;
};

std::span<const EntryPoint> entry_points();

}  // namespace guardjit::runtime
