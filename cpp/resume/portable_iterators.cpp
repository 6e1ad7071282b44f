#include "resume/portable_iterators.h"

#include "guards/arrays.h"
#include "resume/constructor.h"

namespace guardjit {
namespace {

struct RangeIterator : NativeObject {
  RangeState state;
  Ref<> last_read[3];  // Of each attribute.
};

RangeState& state_of(PyObject* self) { return reinterpret_cast<RangeIterator*>(self)->state; }

Ref<RangeIterator> make(RangeState state) {
  Ref<RangeIterator> made = NativeType<RangeIterator>::make();
  if (made) made->state = state;
  return made;
}

Ref<RangeIterator> construct(Arguments arguments) {
  constexpr const char* kUsage = "RangeIterator(next, stop, step) with a step other than 0";
  if (arguments.size() != 3) return refuse<RangeIterator>(kUsage);
  int64_t numbers[3];
  for (size_t i = 0; i < 3; ++i) {
    numbers[i] = PyLong_AsLongLong(arguments[i]);
    if (numbers[i] == -1 && PyErr_Occurred()) return {};
  }
  if (numbers[2] == 0) return refuse<RangeIterator>(kUsage);
  return make({numbers[0], numbers[1], numbers[2]});
}

PyObject* advance(PyObject* self) {
  RangeState& state = state_of(self);
  const int64_t item = state.next;
  if (state.step > 0 ? item >= state.stop : item <= state.stop) return nullptr;
  if (__builtin_add_overflow(item, state.step, &state.next)) state.next = state.stop;
  return PyLong_FromLongLong(item);
}

// The same object as last time if it can be, as a recheck compares what was forwarded by identity.
PyObject* boxed(int64_t number, Ref<>& last) {
  if (!last || PyLong_AsLongLong(last.get()) != number) last = steal(PyLong_FromLongLong(number));
  return Ref<>(last).release();
}

template <int64_t RangeState::* field, int place>
PyObject* read(PyObject* self, void*) {
  return boxed(state_of(self).*field, reinterpret_cast<RangeIterator*>(self)->last_read[place]);
}

PyGetSetDef attributes[] = {{"next", read<&RangeState::next, 0>, nullptr, nullptr, nullptr},
                            {"stop", read<&RangeState::stop, 1>, nullptr, nullptr, nullptr},
                            {"step", read<&RangeState::step, 2>, nullptr, nullptr, nullptr},
                            {}};

// Over a list, a tuple or an array, whose length is read afresh for each item.
struct SequenceIterator : NativeObject {
  Ref<> sequence, last_read;
  Py_ssize_t next = 0;
  bool forwards = true;

  void traverse(Visitor& visit) { visit(sequence); }
  void clear() { sequence = retain(Py_None); }
};

SequenceIterator& as_sequence(PyObject* self) { return *reinterpret_cast<SequenceIterator*>(self); }

Ref<SequenceIterator> make_sequence(Borrowed<> sequence, Borrowed<> next, bool forwards) {
  const Py_ssize_t index = PyLong_AsSsize_t(next);
  if (index == -1 && PyErr_Occurred()) return {};
  Ref<SequenceIterator> made = NativeType<SequenceIterator>::make();
  if (!made) return {};
  made->sequence = retain(sequence.get());
  made->next = index;
  made->forwards = forwards;
  return made;
}

Ref<SequenceIterator> construct_sequence(Arguments arguments) {
  if (arguments.size() != 3) {
    return refuse<SequenceIterator>("SequenceIterator(sequence, next, forwards)");
  }
  return make_sequence(arguments[0], arguments[1], arguments[2] == Py_True);
}

PyObject* advance_sequence(PyObject* self) {
  SequenceIterator& iterator = as_sequence(self);
  if (iterator.next < 0) return nullptr;
  PyObject* item = PySequence_GetItem(iterator.sequence.get(), iterator.next);
  if (item != nullptr) {
    iterator.next += iterator.forwards ? 1 : -1;
  } else if (PyErr_ExceptionMatches(PyExc_IndexError)) {
    PyErr_Clear();
    iterator.next = -1;
  }
  return item;
}

PyGetSetDef sequence_attributes[] = {
    {"sequence", [](PyObject* self, void*) { return Ref<>(as_sequence(self).sequence).release(); },
     nullptr, nullptr, nullptr},
    {"next",
     [](PyObject* self, void*) {
       return boxed(as_sequence(self).next, as_sequence(self).last_read);
     },
     nullptr, nullptr, nullptr},
    {"forwards", [](PyObject* self, void*) { return PyBool_FromLong(as_sequence(self).forwards); },
     nullptr, nullptr, nullptr},
    {}};

// `zip` or `enumerate` of portable iterators.
struct ZipIterator : NativeObject {
  Ref<> zip, parts;  // Whether it is strict, then the iterators.

  void traverse(Visitor& visit) { visit(zip), visit(parts); }
  void clear() {}  // A cycle goes through a SequenceIterator too, and is broken there.
};

Ref<ZipIterator> construct_zip(Arguments arguments) {
  if (arguments.empty()) return refuse<ZipIterator>("ZipIterator(strict, iterator, ...)");
  const auto count = static_cast<Py_ssize_t>(arguments.size());
  Ref<> parts = steal(PyTuple_New(count));
  if (!parts) return {};
  for (Py_ssize_t i = 0; i < count; ++i) {
    PyTuple_SET_ITEM(parts.get(), i, retain(arguments[i]).release());
  }
  const bool is_strict = arguments[0] == Py_True;
  const Ref<> keywords = is_strict ? steal(Py_BuildValue("{sO}", "strict", Py_True)) : Ref<>();
  if (is_strict && !keywords) return {};
  Ref<> zip = steal(PyObject_VectorcallDict(reinterpret_cast<PyObject*>(&PyZip_Type),
                                            arguments.data() + 1, count - 1, keywords.get()));
  Ref<ZipIterator> made = zip ? NativeType<ZipIterator>::make() : Ref<ZipIterator>();
  if (!made) return {};
  made->zip = std::move(zip);
  made->parts = std::move(parts);
  return made;
}

PyObject* advance_zip(PyObject* self) {
  return PyZip_Type.tp_iternext(reinterpret_cast<ZipIterator*>(self)->zip.get());
}

PyGetSetDef zip_attributes[] = {
    {"parts",
     [](PyObject* self, void*) {
       return Ref<>(reinterpret_cast<ZipIterator*>(self)->parts).release();
     },
     nullptr, nullptr, nullptr},
    {}};

template <typename T>
Ref<> erased(Ref<T> object) {
  return steal(reinterpret_cast<PyObject*>(object.release()));
}

Ref<> convert(Borrowed<> iterator);

// `made_by` and `state` are the arguments and the state that `__reduce__` gave, here and below.
Ref<> convert_sequence(Borrowed<> made_by, Borrowed<> state, bool forwards) {
  PyObject* sequence = PyTuple_GET_ITEM(made_by.get(), 0);
  const bool is_plain = PyList_CheckExact(sequence) || PyTuple_CheckExact(sequence) ||
                        Py_IS_TYPE(sequence, ndarray_type);
  return is_plain && state ? erased(make_sequence(sequence, state, forwards)) : Ref<>();
}

Ref<> convert_enumerate(Borrowed<> made_by) {
  PyObject* inner = PyTuple_GET_ITEM(made_by.get(), 0);
  const int64_t count = PyLong_AsLongLong(PyTuple_GET_ITEM(made_by.get(), 1));
  // `made_by` is the second owner. No loop lives to count from half of the limit up to it.
  if (Py_REFCNT(inner) != 2 || PyErr_Occurred() || count > INT64_MAX / 2) return {};
  const Ref<> items = convert(inner);
  const Ref<> counts = items ? erased(make({count, INT64_MAX, 1})) : Ref<>();
  if (!counts) return {};
  PyObject* const parts[] = {Py_False, counts.get(), items.get()};
  return erased(construct_zip(parts));
}

// Here `made_by` is the zip's own tuple.
Ref<> convert_zip(Borrowed<> made_by, Borrowed<> state) {
  if (Py_REFCNT(made_by.get()) != 2) return {};
  std::vector<Ref<>> held;
  std::vector<PyObject*> parts{state ? Py_True : Py_False};
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(made_by.get()); ++i) {
    PyObject* inner = PyTuple_GET_ITEM(made_by.get(), i);
    if (Py_REFCNT(inner) != 1 || !held.emplace_back(convert(inner))) return {};
    parts.push_back(held.back().get());
  }
  return erased(construct_zip(parts));
}

Ref<> convert(Borrowed<> iterator) {
  if (const auto range = range_state(iterator)) return erased(make(*range));
  const PyTypeObject* type = Py_TYPE(iterator.get());
  const bool forwards =
      type == &PyListIter_Type || type == &PyTupleIter_Type || type == &PySeqIter_Type;
  const bool backwards = type == &PyListRevIter_Type || type == &PyReversed_Type;
  if (!forwards && !backwards && type != &PyEnum_Type && type != &PyZip_Type) return {};
  if (Py_EnterRecursiveCall("") != 0) return {};
  Ref<> converted;
  if (const Ref<> reduced = steal(PyObject_CallMethod(iterator, "__reduce__", nullptr))) {
    PyObject* made_by = PyTuple_GET_ITEM(reduced.get(), 1);
    PyObject* state =
        PyTuple_GET_SIZE(reduced.get()) > 2 ? PyTuple_GET_ITEM(reduced.get(), 2) : nullptr;
    converted = type == &PyEnum_Type  ? convert_enumerate(made_by)
                : type == &PyZip_Type ? convert_zip(made_by, state)
                                      : convert_sequence(made_by, state, forwards);
  }
  Py_LeaveRecursiveCall();
  return converted;
}

template <typename T, Ref<T> (*constructor)(Arguments)>
bool add_iterator(Borrowed<> module, const char* name, iternextfunc next, PyGetSetDef* getters) {
  return NativeType<T>::define(name, Py_TPFLAGS_IMMUTABLETYPE,
                               {{Py_tp_iter, slot(PyObject_SelfIter)},
                                {Py_tp_iternext, slot(next)},
                                {Py_tp_getset, getters}}) &&
         add_constructible<T, constructor>(module);
}

}  // namespace

Ref<> portable_form(Borrowed<> iterator) {
  Ref<> converted = convert(iterator);
  if (!converted) PyErr_Clear();
  return converted;
}

bool add_portable_iterators(Borrowed<> module) {
  return add_iterator<RangeIterator, construct>(module, "guardjit._cache.RangeIterator", advance,
                                                attributes) &&
         add_iterator<SequenceIterator, construct_sequence>(
             module, "guardjit._cache.SequenceIterator", advance_sequence, sequence_attributes) &&
         add_iterator<ZipIterator, construct_zip>(module, "guardjit._cache.ZipIterator",
                                                  advance_zip, zip_attributes);
}

}  // namespace guardjit
