// The reads of a guard program. One that finds nothing may or may not set an error.
#pragma once

#include <optional>

#include "cpython/objects.h"
#include "guards/step.h"

namespace guardjit {

// Whether an attribute step may skip the type of `object` and go straight to its dict.
inline bool reads_fixed_dict(const Step& step, Borrowed<> object) {
  const unsigned hint = __atomic_load_n(&step.type_version, __ATOMIC_RELAXED);
  return hint != 0 && hint == type_version(Py_TYPE(object.get()));
}

Ref<> read_attribute(const Step& step, Borrowed<> object);
Ref<> read_own_attribute(const Step& step, Borrowed<> object);
Ref<> read_item(Borrowed<> container, Borrowed<> key);
Ref<> read_stored_item(Borrowed<> container, Borrowed<> key);
Ref<> read_global(Borrowed<> function, Borrowed<> name);

// Any step whose result is an object.
Ref<> read_object(const Step& step, Borrowed<> first, Borrowed<> second);

// Any step that reads an integer from an object. One beyond 64 bits is not found.
std::optional<int64_t> read_integer(const Step& step, Borrowed<> object);

// Whether the error left by a read, if any, only says that there is nothing to read.
bool error_means_absent(const Step& step);

}  // namespace guardjit
