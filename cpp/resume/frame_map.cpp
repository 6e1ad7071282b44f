#include "resume/frame_map.h"

#include <algorithm>

#include "resume/constructor.h"
#include "resume/portable_iterators.h"

namespace guardjit {
namespace {

struct Unbound : NativeObject {};
PyObject* the_unbound = nullptr;

PyObject* describe_unbound(PyObject*) { return PyUnicode_FromString("<unbound>"); }

bool parse_numbers(Borrowed<> tuple, long lowest, long limit, std::vector<int>& numbers) {
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(tuple.get()); ++i) {
    const long number = PyLong_AsLong(PyTuple_GET_ITEM(tuple.get(), i));
    if (number == -1 && PyErr_Occurred()) return false;
    if (number < lowest || number >= limit) {
      PyErr_SetString(PyExc_ValueError, "a frame map names a value that the point does not have");
      return false;
    }
    numbers.push_back(static_cast<int>(number));
  }
  return true;
}

// What the attribute would have been, had the interpreter not put off binding it.
Ref<> bound_method(Borrowed<> function, Borrowed<> self) {
  PyTypeObject* type = Py_TYPE(function.get());
  if (type == &PyMethodDescr_Type || type == &PyWrapperDescr_Type) {
    return steal(
        type->tp_descr_get(function, self, reinterpret_cast<PyObject*>(Py_TYPE(self.get()))));
  }
  return steal(PyMethod_New(function, self));
}

Ref<> iterator_at(Borrowed<> sequence, Py_ssize_t index) {
  Ref<> iterator = steal(PyObject_GetIter(sequence));
  if (!iterator || !steal(PyObject_CallMethod(iterator.get(), "__setstate__", "n", index)))
    return {};
  return iterator;
}

Ref<> or_unbound(Borrowed<> value) { return retain(value ? value.get() : the_unbound); }

}  // namespace

Borrowed<> unbound() { return the_unbound; }

bool add_unbound(Borrowed<> module) {
  if (!NativeType<Unbound>::define("guardjit._cache.Unbound", Py_TPFLAGS_IMMUTABLETYPE,
                                   {{Py_tp_repr, slot(describe_unbound)}})) {
    return false;
  }
  the_unbound = reinterpret_cast<PyObject*>(NativeType<Unbound>::make().release());
  return PyModule_AddObjectRef(module, "UNBOUND", the_unbound) == 0;
}

bool FrameMap::parse(Borrowed<> description) {
  PyObject *locals, *stack, *iterators;
  return PyArg_ParseTuple(description, "nO!O!O!", &size_, &PyTuple_Type, &locals, &PyTuple_Type,
                          &stack, &PyTuple_Type, &iterators) &&
         parse_numbers(locals, 0, size_, locals_) && parse_numbers(stack, kIndex, size_, stack_) &&
         parse_numbers(iterators, 0, size_, iterators_);
}

void FrameMap::fill(RunningFrame frame, Borrowed<> values) const {
  const auto value = [&](int number) {
    PyObject* found = PyTuple_GET_ITEM(values.get(), number);
    return found == the_unbound ? Ref<>() : retain(found);
  };
  for (size_t place = 0; place < locals_.size(); ++place) frame.set(place, value(locals_[place]));
  const size_t base = frame.stack_base();
  for (size_t position = 0; position < stack_.size(); ++position) {
    if (stack_[position] >= 0) frame.set(base + position, value(stack_[position]));
  }
}

bool FrameMap::has_locals(RunningFrame frame, Borrowed<> values) const {
  for (size_t place = 0; place < locals_.size(); ++place) {
    if (or_unbound(frame.get(place)).get() != PyTuple_GET_ITEM(values.get(), locals_[place])) {
      return false;
    }
  }
  return true;
}

Ref<> FrameMap::stack_value(RunningFrame frame, size_t base, size_t position) const {
  const size_t slot = base + position;
  const Borrowed<> value = frame.get(slot);
  const int below = position > 0 ? stack_[position - 1] : 0;
  const int above = position + 1 < stack_.size() ? stack_[position + 1] : 0;
  if (below == kMethod && frame.get(slot - 1)) return bound_method(frame.get(slot - 1), value);
  if (above == kSelf && frame.get(slot + 1)) return bound_method(value, frame.get(slot + 1));
  if (above == kIndex) {
    if (const auto index = frame.loop_index(slot + 1)) {
      Ref<> iterator = iterator_at(value, *index);
      Ref<> portable = iterator ? portable_form(iterator) : Ref<>();
      return portable ? portable : iterator;
    }
  }
  if (std::ranges::count(iterators_, stack_[position]) > 0 && Py_REFCNT(value.get()) == 1) {
    if (Ref<> portable = portable_form(value)) return portable;
  }
  return or_unbound(value);
}

Ref<> FrameMap::take(RunningFrame frame) const {
  Ref<> values = steal(PyTuple_New(size_));
  if (!values) return {};
  for (size_t place = 0; place < locals_.size(); ++place) {
    PyTuple_SET_ITEM(values.get(), locals_[place], or_unbound(frame.get(place)).release());
  }
  const size_t base = frame.stack_base();
  for (size_t position = 0; position < stack_.size(); ++position) {
    if (stack_[position] < 0) continue;
    Ref<> value = stack_value(frame, base, position);
    if (!value) return {};
    PyTuple_SET_ITEM(values.get(), stack_[position], value.release());
  }
  // The variables of comprehensions that are not running have no place in the frame.
  for (Py_ssize_t i = 0; i < size_; ++i) {
    if (!PyTuple_GET_ITEM(values.get(), i))
      PyTuple_SET_ITEM(values.get(), i, or_unbound({}).release());
  }
  for (size_t slot = base; slot < base + stack_.size(); ++slot) {
    if (!frame.get(slot)) frame.set(slot, retain(Py_None));
  }
  return values;
}

}  // namespace guardjit
