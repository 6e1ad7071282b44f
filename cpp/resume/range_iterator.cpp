#include "resume/range_iterator.h"

#include "resume/constructor.h"

namespace guardjit {
namespace {

struct RangeIterator : NativeObject {
  RangeState state;
  Ref<> last_read[3];  // Of each attribute. A recheck compares what was forwarded by identity.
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

template <int64_t RangeState::* field, int place>
PyObject* read(PyObject* self, void*) {
  const int64_t number = state_of(self).*field;
  Ref<>& last = reinterpret_cast<RangeIterator*>(self)->last_read[place];
  if (!last || PyLong_AsLongLong(last.get()) != number) last = steal(PyLong_FromLongLong(number));
  return Ref<>(last).release();
}

PyGetSetDef attributes[] = {{"next", read<&RangeState::next, 0>, nullptr, nullptr, nullptr},
                            {"stop", read<&RangeState::stop, 1>, nullptr, nullptr, nullptr},
                            {"step", read<&RangeState::step, 2>, nullptr, nullptr, nullptr},
                            {}};

}  // namespace

Ref<> make_range_iterator(RangeState state) {
  return steal(reinterpret_cast<PyObject*>(make(state).release()));
}

bool add_range_iterator(Borrowed<> module) {
  return NativeType<RangeIterator>::define("guardjit._cache.RangeIterator",
                                           Py_TPFLAGS_IMMUTABLETYPE,
                                           {{Py_tp_iter, slot(PyObject_SelfIter)},
                                            {Py_tp_iternext, slot(advance)},
                                            {Py_tp_getset, attributes}}) &&
         add_constructible<RangeIterator, construct>(module);
}

}  // namespace guardjit
