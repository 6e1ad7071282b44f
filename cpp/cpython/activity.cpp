#include "cpython/internal.h"
// The internal headers come first.
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>

#include "cpython/activity.h"

namespace guardjit {
namespace {

// A frame that does not fit in the data stack goes to a new chunk, and would miss the canary.
constexpr std::ptrdiff_t kRoomForAFrame = 256;

unsigned long gil_switches([[maybe_unused]] PyThreadState* thread) {
#if PY_VERSION_HEX >= 0x030C0000
  return thread->interp->ceval.gil->switch_number;
#else
  return _PyRuntime.ceval.gil.switch_number;
#endif
}

}  // namespace

// The canary is the first free word of the data stack, where the next frame would put its code.
void ActivityMark::set(PyThreadState* thread) {
  gil_switches_ = gil_switches(thread);
  const bool has_room = thread->datastack_limit - thread->datastack_top >= kRoomForAFrame;
  canary_ = has_room ? thread->datastack_top : nullptr;
  if (canary_) *canary_ = reinterpret_cast<PyObject*>(this);
}

bool ActivityMark::has_code_run(PyThreadState* thread) const {
  return !canary_ || *canary_ != reinterpret_cast<const PyObject*>(this) ||
         gil_switches_ != gil_switches(thread) || has_parallel_threads(thread);
}

bool has_parallel_threads([[maybe_unused]] PyThreadState* thread) {
#ifdef Py_GIL_DISABLED
  return __atomic_load_n(&thread->next, __ATOMIC_RELAXED) ||
         __atomic_load_n(&thread->prev, __ATOMIC_RELAXED);
#else
  return false;
#endif
}

}  // namespace guardjit
