// The reads of a guard program. One that finds nothing may or may not set an error.
#pragma once

#include <optional>

#include "cpython/layouts/objects.h"
#include "guards/step.h"
#include "guards/tensors.h"

namespace guardjit {

Ref<> read_item(Borrowed<> container, Borrowed<> key);
Ref<> read_stored_item(Borrowed<> container, Borrowed<> key);

// Any step that reads an object from at most two others.
Ref<> read_object(const Step& step, Borrowed<> first, Borrowed<> second);

// Any step that reads an integer from an object. One beyond 64 bits is not found.
std::optional<int64_t> read_integer(const Step& step, Borrowed<> object,
                                    LastExport* last = nullptr);

// Nothing if it is neither an array nor a tensor.
std::optional<bool> read_writeable(const Step& step, Borrowed<> object);

// Whether the error left by a read, if any, only says that there is nothing to read.
bool error_means_absent(const Step& step);

}  // namespace guardjit
