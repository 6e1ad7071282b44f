// The insides of CPython's containers, for operations that must run none of the user's code.
#pragma once

#include "ownership/ref.h"
#include "ownership/shared.h"

namespace guardjit {

// Whether machine code may count references, and read and write items, by itself.
#if defined(Py_GIL_DISABLED) || defined(Py_REF_DEBUG)
constexpr bool kHasInlineAccess = false;
#else
constexpr bool kHasInlineAccess = true;
#endif

// An object whose count is negative as 32 bits is immortal, and an int keeps its sign in a tag.
constexpr bool kHasImmortals = PY_VERSION_HEX >= 0x030C0000;
constexpr bool kHasTaggedInts = PY_VERSION_HEX >= 0x030C0000;

// Where an instance has a dict that uses the values inside it, in versions that allow both at once.
constexpr Py_ssize_t kDictOverInlineValues = PY_VERSION_HEX >= 0x030D0000 ? -3 * SIZEOF_VOID_P : 0;

// An `array.array`, which no header declares.
struct TypedArray {
  PyObject_VAR_HEAD char* items;
  Py_ssize_t allocated;
  const void* format;  // Static, and one for each type code.
};

// kUnknown means that only the user's code could tell.
enum class Answer { kNo, kYes, kUnknown };

struct KeyTest {
  Py_hash_t hash;
  Answer (*equals)(const void* wanted, PyObject* key);
  const void* wanted;
  PyObject* object;  // The key itself, if it has been built.

  Answer matches(PyObject* key) const { return key == object ? Answer::kYes : equals(wanted, key); }
};

// Borrowed for as long as the caller holds the container's lock.
struct FoundEntry {
  Answer answer;
  PyObject* key = nullptr;
  PyObject* value = nullptr;
};

// Both try the same keys in the same order as CPython, which then runs no other comparison.
FoundEntry find_in_dict(PyObject* dict, const KeyTest& test);
FoundEntry find_in_set(PyObject* set, const KeyTest& test);

// -1 if there is none.
Py_ssize_t deque_limit(PyObject* deque);

// A *cursor* is the position of an iterator over a dict, set or deque. It starts at zero.
// That of a deque holds an address, which is used only while the deque has its first `version`.

// What an iterator compares to tell that its container has changed.
Py_ssize_t iteration_version(PyObject* container);

// The cursor after the next item, or zero at the end.
Py_ssize_t advance_cursor(PyObject* container, Py_ssize_t cursor, Py_ssize_t version);

// The item that advancing to `cursor` passed, or a dict's value for it. Null if it has gone.
Ref<> item_before(PyObject* container, Py_ssize_t cursor, Py_ssize_t version, bool value);

// Moves a new iterator to where one would be that began at `version` and has given `taken` items.
void place_iterator(PyObject* iterator, PyObject* container, Py_ssize_t version, Py_ssize_t cursor,
                    Py_ssize_t taken);

// Keeps allocations from starting a collection, which could run finalizers. From CPython 3.12 on
// they only schedule one.
class CollectorPause {
 public:
#if PY_VERSION_HEX < 0x030C0000
  CollectorPause() : was_enabled_(PyGC_Disable()) {}
  ~CollectorPause() {
    if (was_enabled_) PyGC_Enable();
  }

 private:
  bool was_enabled_;
#else
  CollectorPause() {}
#endif
};

// Runs the collection that a pause has put off, if one is due.
inline void collect_if_due() {
#if PY_VERSION_HEX < 0x030C0000
  if (!steal(PyCell_New(nullptr))) PyErr_Clear();
#endif
}

// Takes the last item from a list that the caller has locked, and that is not empty.
bool drop_last_item(PyObject* list);

}  // namespace guardjit
