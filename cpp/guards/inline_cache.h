// What a step remembers of the last type that it met. CPython gives a type a new version whenever
// it or a base changes, and never reuses one, so nothing here has to be invalidated.
#pragma once

#include "cpython/layouts/objects.h"

namespace guardjit {

// Where the instances of a type have some attribute.
enum class Location : uint8_t {
  kUnknown,
  kFixedDict,       // The type has no such attribute, and the instance a plain pointer to a dict.
  kInstance,        // The same, but the instance keeps its attributes in any other way.
  kInstanceOrType,  // The type has one too, which may or may not be a descriptor.
  kClass,           // The instances are classes, and their metaclass has no such attribute.
  kElsewhere,
};

class InlineCache {
 public:
  Location location(PyTypeObject* type) const {
    const uint64_t known = __atomic_load_n(&location_, __ATOMIC_RELAXED);
    return known >> 8 == type_version(type) ? static_cast<Location>(known) : Location::kUnknown;
  }

  // `version` was read before the type was examined.
  void set_location(unsigned version, Location location) {
    if (version == 0) return;
    const uint64_t known = uint64_t{version} << 8 | static_cast<uint8_t>(location);
    __atomic_store_n(&location_, known, __ATOMIC_RELAXED);
  }

  // What `look_up()` gives for `type`: a pointer that is good for as long as the type is unchanged.
  // A step must always pass the same function. Two words cannot be kept in step without a GIL.
  template <typename LookUp>
  [[gnu::always_inline]] auto* of_type(PyTypeObject* type, LookUp look_up) {
    using Pointer = decltype(look_up());
    if constexpr (kFreeThreaded) return look_up();
    const unsigned version = type_version(type);
    if (version != 0 && version == pointer_version_) [[likely]] {
      return static_cast<Pointer>(pointer_);
    }
    const Pointer found = look_up();
    pointer_ = found;
    pointer_version_ = version;
    return found;
  }

 private:
  uint64_t location_ = 0;  // A version and a Location, in one word so that threads see both.
  void* pointer_ = nullptr;
  unsigned pointer_version_ = 0;
};

}  // namespace guardjit
