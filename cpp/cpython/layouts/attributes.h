// Reads of an instance's own attributes that leave the instance as it is.
//
// CPython keeps the attributes of most instances in an array, and makes a dict of them only when
// `__dict__` is asked for. From then on, every access to that instance is slower.
#pragma once

#include <functional>
#include <optional>

#include "ownership/ref.h"

namespace guardjit {

// What `object.__dict__[name]` would be; null with no error set if there is nothing. The class is
// not consulted, so slots and descriptors are the caller's business. `name` is an exact str.
Ref<> instance_attribute(Borrowed<> object, Borrowed<> name);

// Where `instance_attribute` would look: in a dict, or at a value, or nowhere if both are null.
struct AttributePlace {
  PyObject *dict = nullptr, *value = nullptr;
};

// Gives `watch` the address of each field that the answer depends on, beside the object's type.
// Nothing if there is more to it than those. Needs a GIL.
std::optional<AttributePlace> place_of_attribute(Borrowed<> object, Borrowed<> name,
                                                 const std::function<void(const void*)>& watch);

// False may also mean an error, which only the `__eq__` of a dict's key can raise.
inline bool has_instance_attribute(Borrowed<> object, Borrowed<> name) {
  return static_cast<bool>(instance_attribute(object, name));
}

// The instance's `__dict__` if one has been made, or else the instance. Two objects share their
// attributes exactly when this is the same for both.
Ref<> attribute_storage(Borrowed<> object);

// A list that includes the names of the instance's own attributes. Null with an error set.
Ref<> attribute_names(Borrowed<> object);

// Where the instances of a class keep an attribute, for machine code that holds the GIL.
//
// The path is valid for an instance if `mask` is zero, or shares a bit with the word at `test`.
// The attribute, or null, is then `offset` past that word's value if `is_indirect`, or else past
// the instance.
struct FieldPath {
  Py_ssize_t test = 0;
  int64_t mask = 0;
  bool is_indirect = false;
  Py_ssize_t offset = 0;
  // If not null, no instance with a valid path has the attribute until this number changes.
  const Py_ssize_t* name_count = nullptr;
};
std::optional<FieldPath> field_path(PyTypeObject* type, Borrowed<> name);

}  // namespace guardjit
