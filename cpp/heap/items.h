// The items of containers: boxing, hashing and comparing them with none of the user's code.
#pragma once

#include <optional>
#include <span>

#include "arrays/numpy_api.h"
#include "cpython/layouts/containers.h"

namespace guardjit::runtime {

// An object, or a number or a tuple that is boxed only if need be. Machine code passes two words.
class Item {
 public:
  // `type` is null for an object. For a tuple, `bits` points to its length and then the words of
  // each item, which is no such tuple. Otherwise `bits` is the memory of a number of that class.
  Item(PyTypeObject* type, Word bits) : type_(type), bits_(bits) {}

  // Null, with no error set, if there is no memory.
  PyObject* object() const;
  Ref<> reference() const { return retain(object()); }

  // Changes a number of the same class that only its container holds. Nobody can tell.
  bool overwrite(PyObject* old) const;

  // A search for it in a dict or set, unless hashing it could run code or depends on a NaN.
  std::optional<KeyTest> as_key() const;

  // Identity, and then `==`, as containers compare.
  Answer equals(PyObject* other) const;

  // How many of the first items plainly differ from it, as numbers or by their identity.
  Word count_unequal(std::span<PyObject* const> items) const;

 private:
  bool has_parts() const { return type_ == &PyTuple_Type; }
  Py_ssize_t part_count() const { return *reinterpret_cast<const Word*>(bits_); }
  Item part(Py_ssize_t index) const {
    const Word* words = reinterpret_cast<const Word*>(bits_) + 1 + 2 * index;
    return {reinterpret_cast<PyTypeObject*>(words[0]), words[1]};
  }
  Ref<> build_tuple() const;
  Answer parts_equal(PyObject* tuple) const;
  Py_hash_t hash_of_whole() const;  // Of one that has no parts.

  PyTypeObject* type_;
  Word bits_;
  mutable Ref<> boxed_;
};

Answer are_equal(PyObject* left, PyObject* right, int depth = 0);
Answer is_less(PyObject* left, PyObject* right, int depth = 0);

// Whether it is made of numbers, strings and arrays of numbers, in tuples and lists.
bool is_plain_data(PyObject* object, int depth = 0);

// Whether a container can let go of it with no finalizer running too early or too late. `held`
// counts the references that the caller drops at once.
bool may_drop(PyObject* item, int held = 0);

// Stands for a missing key or attribute. It lives for good.
PyObject* absent();

}  // namespace guardjit::runtime
