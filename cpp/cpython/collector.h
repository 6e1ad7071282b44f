// Keeps the cyclic collector from examining some objects, as `gc.freeze` does for all.
#pragma once

#include <span>

#include "ownership/ref.h"

namespace guardjit {

using Objects = std::span<PyObject* const>;

// Freezes those of the `young` objects that the roots reach through other young ones. What is
// reached only through `for_now` stays so until `thaw_objects`. Without a GIL this does nothing.
void freeze_objects(Objects young, Objects for_now, Objects for_good);

void thaw_objects();

}  // namespace guardjit
