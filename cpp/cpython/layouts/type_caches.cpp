#include "cpython/layouts/type_caches.h"

#include "cpython/layouts/objects.h"

namespace guardjit {
namespace {

// Immutable types keep their versions: 3.12 has few to give them.
bool drop_caches_below(Borrowed<> base, Borrowed<> subclasses_of) {
  const Ref<> subclasses = steal(PyObject_CallOneArg(subclasses_of, base));
  if (!subclasses) return false;
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(subclasses.get()); ++i) {
    PyObject* subclass = PyList_GET_ITEM(subclasses.get(), i);
    auto* type = reinterpret_cast<PyTypeObject*>(subclass);
    if (type_version(type) == 0) continue;  // Then no subclass has one either.
    if (!PyType_HasFeature(type, Py_TPFLAGS_IMMUTABLETYPE)) {
      PyType_Modified(type);
    } else if (!drop_caches_below(subclass, subclasses_of)) {
      return false;
    }
  }
  return true;
}

}  // namespace

bool drop_type_caches() {
  if constexpr (PY_VERSION_HEX >= 0x030D0000) return true;
  const bool was_collecting = PyGC_Disable();  // Any allocation could run a finalizer.
  const Ref<> name = steal(PyUnicode_InternFromString("__subclasses__"));
  const Ref<> subclasses_of = name ? type_attribute(&PyType_Type, name) : Ref<>();
  const bool dropped =
      subclasses_of &&
      drop_caches_below(reinterpret_cast<PyObject*>(&PyBaseObject_Type), subclasses_of);
  if (was_collecting) PyGC_Enable();
  return dropped;
}

}  // namespace guardjit
