#include "cpython/code_objects.h"

#include "ownership/shared.h"

#if PY_VERSION_HEX < 0x030C0000
#define PyUnstable_Eval_RequestCodeExtraIndex _PyEval_RequestCodeExtraIndex
#define PyUnstable_Code_GetExtra _PyCode_GetExtra
#define PyUnstable_Code_SetExtra _PyCode_SetExtra
#endif

namespace guardjit {
namespace {

Py_ssize_t slot_index = -1;

// CPython resizes co_extra without a lock, so readers take one as well as writers.
SpinLock& lock_of(Borrowed<PyCodeObject> code) {
  struct alignas(64) Stripe {
    SpinLock lock;
  };
  static Stripe stripes[61];
  return stripes[reinterpret_cast<uintptr_t>(code.get()) % std::size(stripes)].lock;
}

void* read_slot(Borrowed<PyCodeObject> code) {
  void* value = nullptr;
  PyUnstable_Code_GetExtra(code.object(), slot_index, &value);
  return value;
}

}  // namespace

bool reserve_code_slot(void (*release)(void*)) {
  slot_index = PyUnstable_Eval_RequestCodeExtraIndex(release);
  if (slot_index < 0) PyErr_SetString(PyExc_ImportError, "other tools use every slot of co_extra");
  return slot_index >= 0;
}

void* code_slot(Borrowed<PyCodeObject> code) {
  std::lock_guard guard(lock_of(code));
  return read_slot(code);
}

void* fill_code_slot(Borrowed<PyCodeObject> code, void* value) {
  {
    std::lock_guard guard(lock_of(code));
    if (void* present = read_slot(code)) return present;
    if (PyUnstable_Code_SetExtra(code.object(), slot_index, value) == 0) return value;
  }
  return PyErr_NoMemory();
}

}  // namespace guardjit
