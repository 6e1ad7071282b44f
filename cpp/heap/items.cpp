#include "heap/items.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "cpython/layouts/objects.h"
#include "heap/places.h"

namespace guardjit::runtime {
namespace {

constexpr int kDeepest = 16;
constexpr int64_t kLargestExact = int64_t{1} << 53;
constexpr std::size_t kNumberOffset = offsetof(PyFloatObject, ob_fval);

Answer answer(bool truth) { return truth ? Answer::kYes : Answer::kNo; }

// The commonest numbers, where a double holds them exactly. Python and NumPy then compare alike.
bool read_real(PyTypeObject* type, Word bits, double& real) {
  if (type == &PyFloat_Type || type == &PyDoubleArrType_Type) {
    real = std::bit_cast<double>(bits);
    return true;
  }
  real = static_cast<double>(bits);
  return (type == &PyLong_Type || type == &PyLongArrType_Type) && bits < kLargestExact &&
         bits > -kLargestExact;
}

[[gnu::always_inline]] inline bool read_real(PyObject* object, double& real) {
  PyTypeObject* type = Py_TYPE(object);
  if (type == &PyLong_Type) {
    int64_t small;
    if (!read_small_int(object, small)) return false;
    real = static_cast<double>(small);
    return true;
  }
  if (type != &PyFloat_Type && type != &PyDoubleArrType_Type && type != &PyLongArrType_Type) {
    return false;
  }
  Word bits;
  std::memcpy(&bits, reinterpret_cast<char*>(object) + kNumberOffset, sizeof bits);
  return read_real(type, bits, real);
}

// A NaN is found by its identity, which an unboxed one has lost.
Answer equal_reals(double left, double right) {
  return std::isnan(left) && std::isnan(right) ? Answer::kUnknown : answer(left == right);
}

bool compares_as(PyObject* object, const PyTypeObject& base) {
  return Py_TYPE(object)->tp_richcompare == base.tp_richcompare;
}

bool is_tuple(PyObject* object) {
  return PyTuple_Check(object) && compares_as(object, PyTuple_Type);
}

// Without a GIL, another thread could change a list under the comparison.
bool are_sequences(PyObject* left, PyObject* right) {
  return (is_tuple(left) && is_tuple(right)) ||
         (!kFreeThreaded && PyList_CheckExact(left) && PyList_CheckExact(right));
}

// NumPy may warn of a cast when it compares its scalar with a number of another class.
Answer compare_atoms(PyObject* left, PyObject* right, int operation) {
  const auto is_narrow = [](PyObject* atom) {
    return PyArray_IsScalar(atom, Inexact) && !PyFloat_Check(atom);
  };
  if (Py_TYPE(left) != Py_TYPE(right) &&
      (is_narrow(left) || is_narrow(right) || PyBytes_Check(left) || PyBytes_Check(right))) {
    return Answer::kUnknown;
  }
  const int outcome = PyObject_RichCompareBool(left, right, operation);
  if (outcome < 0) PyErr_Clear();
  return outcome < 0 ? Answer::kUnknown : answer(outcome);
}

// Whether its `==` gives NotImplemented for any object of another family.
bool ignores_strangers(PyObject* object) {
  return compares_as(object, PyBaseObject_Type) || is_tuple(object) ||
         (is_atom(object) && !PyArray_IsScalar(object, Generic));
}

// The first place at which two sequences differ, or the length of the shorter. -1 if unknown.
Py_ssize_t mismatch(PyObject* left, PyObject* right, int depth) {
  if (depth == kDeepest) return -1;
  const Py_ssize_t count = std::min(Py_SIZE(left), Py_SIZE(right));
  PyObject **first = PySequence_Fast_ITEMS(left), **second = PySequence_Fast_ITEMS(right);
  for (Py_ssize_t i = 0; i < count; ++i) {
    const Answer same = are_equal(first[i], second[i], depth + 1);
    if (same != Answer::kYes) return same == Answer::kNo ? i : -1;
  }
  return count;
}

// No hash has this value. Here it means that hashing could run code, or depends on a NaN.
constexpr Py_hash_t kNoHash = -1;

// CPython's own mixing, which is a round of xxHash for each item.
Py_hash_t hash_of_tuple(Py_ssize_t count, auto hash_of_item) {
  constexpr uint64_t kFirst = 11400714785074694791u, kSecond = 14029467366897019727u,
                     kFifth = 2870177450012600261u;
  uint64_t state = kFifth;
  for (Py_ssize_t i = 0; i < count; ++i) {
    const Py_hash_t hash = hash_of_item(i);
    if (hash == kNoHash) return kNoHash;
    state = std::rotl(state + static_cast<uint64_t>(hash) * kSecond, 31) * kFirst;
  }
  const auto hash = static_cast<Py_hash_t>(state + (count ^ kFifth ^ 3527539u));
  return hash == kNoHash ? 1546275796 : hash;
}

Py_hash_t hash_of_small_int(int64_t number) { return number == kNoHash ? -2 : number; }

Py_hash_t compute_hash(PyObject* key, int depth);

[[gnu::always_inline]] inline Py_hash_t plain_hash_of(PyObject* key, int depth = 0) {
  if (!kFreeThreaded && PyUnicode_CheckExact(key)) {
    const Py_hash_t known = reinterpret_cast<PyASCIIObject*>(key)->hash;
    if (known != kNoHash) return known;
  } else if (int64_t small; PyLong_CheckExact(key) && read_small_int(key, small)) {
    return hash_of_small_int(small);
  }
  return compute_hash(key, depth);
}

Py_hash_t compute_hash(PyObject* key, int depth) {
  if (PyUnicode_CheckExact(key) || PyLong_CheckExact(key)) return PyObject_Hash(key);
  if (PyFloat_CheckExact(key)) {
    return std::isnan(PyFloat_AS_DOUBLE(key)) ? kNoHash : PyObject_Hash(key);
  }
  const hashfunc hash = Py_TYPE(key)->tp_hash;
  if (hash == PyBaseObject_Type.tp_hash) return hash(key);
  if (hash != PyTuple_Type.tp_hash) {
    const Ref<> is_no_nan = is_atom(key) ? steal(PyObject_RichCompare(key, key, Py_EQ)) : Ref<>();
    return is_no_nan && PyObject_IsTrue(is_no_nan.get()) > 0 ? PyObject_Hash(key) : kNoHash;
  }
  if (depth == kDeepest) return kNoHash;
  return hash_of_tuple(PyTuple_GET_SIZE(key), [key, depth](Py_ssize_t i) {
    return plain_hash_of(PyTuple_GET_ITEM(key, i), depth + 1);
  });
}

}  // namespace

PyObject* Item::object() const {
  if (!type_) return reinterpret_cast<PyObject*>(bits_);
  if (boxed_) return boxed_.get();
  if (type_ == &PyFloat_Type) {
    boxed_ = steal(PyFloat_FromDouble(std::bit_cast<double>(bits_)));
  } else if (type_ == &PyLong_Type) {
    boxed_ = steal(PyLong_FromSsize_t(bits_));
  } else if (has_parts()) {
    boxed_ = build_tuple();
  } else if ((boxed_ = steal(type_->tp_alloc(type_, 0)))) {
    std::memcpy(reinterpret_cast<char*>(boxed_.get()) + kNumberOffset, &bits_, sizeof bits_);
  }
  if (!boxed_) PyErr_Clear();
  return boxed_.get();
}

bool Item::overwrite(PyObject* old) const {
  if (!kHasInlineAccess || Py_TYPE(old) != type_ || type_ == &PyLong_Type || Py_REFCNT(old) != 1) {
    return false;
  }
  std::memcpy(reinterpret_cast<char*>(old) + kNumberOffset, &bits_, sizeof bits_);
  return true;
}

Ref<> Item::build_tuple() const {
  const CollectorPause pause;
  Ref<> tuple = steal(PyTuple_New(part_count()));
  for (Py_ssize_t i = 0; tuple && i < part_count(); ++i) {
    Ref<> item = part(i).reference();
    if (!item) return {};
    PyTuple_SET_ITEM(tuple.get(), i, item.release());
  }
  return tuple;
}

[[gnu::always_inline]] inline Py_hash_t Item::hash_of_whole() const {
  if (!type_) return plain_hash_of(reinterpret_cast<PyObject*>(bits_));
  if ((type_ == &PyLong_Type || type_ == &PyLongArrType_Type) && bits_ > -kLargestExact &&
      bits_ < kLargestExact) {
    return hash_of_small_int(bits_);
  }
  PyObject* key = object();
  return key ? plain_hash_of(key) : kNoHash;
}

std::optional<KeyTest> Item::as_key() const {
  const auto equals = [](const void* wanted, PyObject* key) {
    return static_cast<const Item*>(wanted)->equals(key);
  };
  const auto hash_of_part = [this](Py_ssize_t i) { return part(i).hash_of_whole(); };
  const Py_hash_t hash = has_parts() ? hash_of_tuple(part_count(), hash_of_part) : hash_of_whole();
  if (hash == kNoHash) return {};
  return KeyTest{hash, equals, this, type_ ? nullptr : object()};
}

Answer Item::parts_equal(PyObject* tuple) const {
  if (PyTuple_GET_SIZE(tuple) != part_count()) return Answer::kUnknown;
  for (Py_ssize_t i = 0; i < part_count(); ++i) {
    const Item ours = part(i);
    PyObject* theirs = PyTuple_GET_ITEM(tuple, i);
    if (!ours.type_ && reinterpret_cast<PyObject*>(ours.bits_) == theirs) continue;
    const Answer same = ours.equals(theirs);
    if (same != Answer::kYes) return same;
  }
  return Answer::kYes;
}

Answer Item::equals(PyObject* other) const {
  if (has_parts() && is_tuple(other)) return parts_equal(other);
  double ours, theirs;
  if (type_ && read_real(type_, bits_, ours) && read_real(other, theirs)) {
    return equal_reals(ours, theirs);
  }
  PyObject* boxed = object();
  return boxed ? are_equal(other, boxed) : Answer::kUnknown;
}

Word Item::count_unequal(std::span<PyObject* const> items) const {
  const auto count = [items](auto differs) {
    return std::ranges::find_if_not(items, differs) - items.begin();
  };
  PyObject* self = type_ ? nullptr : object();
  if (double ours; self ? read_real(self, ours) : read_real(type_, bits_, ours)) {
    return std::isnan(ours) ? 0 : count([ours](PyObject* item) {
      double theirs;
      return read_real(item, theirs) && theirs != ours;
    });
  }
  if (!self || !compares_as(self, PyBaseObject_Type)) return 0;
  return count([self](PyObject* item) { return item != self && Py_IS_TYPE(item, Py_TYPE(self)); });
}

Answer are_equal(PyObject* left, PyObject* right, int depth) {
  if (left == right) return Answer::kYes;
  double first, second;
  if (read_real(left, first) && read_real(right, second)) return equal_reals(first, second);
  if (are_sequences(left, right)) {
    if (PyList_Check(left) && Py_SIZE(left) != Py_SIZE(right)) return Answer::kNo;
    const Py_ssize_t place = mismatch(left, right, depth);
    if (place < 0) return Answer::kUnknown;
    return answer(place == Py_SIZE(left) && place == Py_SIZE(right));
  }
  if (is_atom(left) && is_atom(right)) return compare_atoms(left, right, Py_EQ);
  return ignores_strangers(left) && ignores_strangers(right) ? Answer::kNo : Answer::kUnknown;
}

Answer is_less(PyObject* left, PyObject* right, int depth) {
  double first, second;
  if (PyTuple_CheckExact(left) && PyTuple_CheckExact(right) && Py_SIZE(left) && Py_SIZE(right)) {
    // The entries of a priority queue nearly always differ in their first number.
    if (read_real(PyTuple_GET_ITEM(left, 0), first) &&
        read_real(PyTuple_GET_ITEM(right, 0), second) && std::islessgreater(first, second)) {
      return answer(first < second);
    }
  } else if (read_real(left, first) && read_real(right, second)) {
    return answer(std::isless(first, second));
  }
  if (are_sequences(left, right)) {
    const Py_ssize_t place = mismatch(left, right, depth);
    if (place < 0) return Answer::kUnknown;
    if (place == Py_SIZE(left) || place == Py_SIZE(right)) {
      return answer(Py_SIZE(left) < Py_SIZE(right));
    }
    return is_less(PySequence_Fast_ITEMS(left)[place], PySequence_Fast_ITEMS(right)[place],
                   depth + 1);
  }
  return is_atom(left) && is_atom(right) ? compare_atoms(left, right, Py_LT) : Answer::kUnknown;
}

bool is_plain_data(PyObject* object, int depth) {
  if (is_atom(object)) return true;
  if (PyArray_CheckExact(object)) return !PyDataType_REFCHK(PyArray_DESCR(as_array(object)));
  if (depth == kDeepest || !(PyList_CheckExact(object) || PyTuple_CheckExact(object))) return false;
  for (Py_ssize_t i = 0; i < Py_SIZE(object); ++i) {
    const Ref<> item =
        PyList_Check(object) ? list_item(object, i) : retain(PyTuple_GET_ITEM(object, i));
    if (!item) PyErr_Clear();
    if (!item || !is_plain_data(item.get(), depth + 1)) return false;
  }
  return true;
}

// The call's own references may be all that keeps it alive, and it drops those at their last use.
bool may_drop(PyObject* item, int held) {
  if (is_atom(item) || PyType_Check(item)) return true;
  if (PyTuple_CheckExact(item) || (kHasInlineAccess && PyList_CheckExact(item))) {
    if (Py_REFCNT(item) > 1 + held) return true;
  }
  return Py_REFCNT(item) > 1 + held ? !has_finalizer(item) : can_die_unseen(item, {});
}

PyObject* absent() {
  static PyObject* const marker =
      PyObject_CallNoArgs(reinterpret_cast<PyObject*>(&PyBaseObject_Type));
  return marker;
}

}  // namespace guardjit::runtime
