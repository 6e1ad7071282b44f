// The functions that machine code calls.
#pragma once

#include <span>

namespace guardjit::runtime {

struct EntryPoint {
  const char* name;
  const void* address;
};

template <typename Function>
EntryPoint named(const char* name, Function* function) {
  return {name, reinterpret_cast<const void*>(function)};
}

std::span<const EntryPoint> entry_points();

// The operations on containers and instances, which ir/primitives.py describes.
std::span<const EntryPoint> primitives();

}  // namespace guardjit::runtime
