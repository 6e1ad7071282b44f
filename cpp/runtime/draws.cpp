#include "runtime/draws.h"

#include "arrays/float_errors.h"
#include "runtime/launch.h"

namespace guardjit::runtime {
namespace {

using random::Distribution;

constexpr Word kWorkPerDraw = 5;

// Holds a lock of the `_thread` module, if it could be had at once. Needs the GIL at both ends.
class HeldLock {
 public:
  explicit HeldLock(PyObject* lock) {
    static PyObject* const acquire = PyUnicode_InternFromString("acquire");
    const Ref<> is_held = steal(PyObject_CallMethodOneArg(lock, acquire, Py_False));
    if (is_held.get() == Py_True) lock_ = retain(lock);
    if (!is_held) PyErr_Clear();
  }
  HeldLock(const HeldLock&) = delete;
  ~HeldLock() {
    static PyObject* const release = PyUnicode_InternFromString("release");
    if (lock_ && !steal(PyObject_CallMethodNoArgs(lock_.get(), release))) PyErr_Clear();
  }

  explicit operator bool() const { return static_cast<bool>(lock_); }

 private:
  Ref<> lock_;
};

// A thread that takes a lock needs the GIL before it can draw. So a lock that was free is as good
// as held, until this thread next lets other code run.
template <typename Draw>
[[gnu::noinline]] bool draw_under_lock(Activation& activation, PyObject* lock, Draw draw) {
  const HeldLock held(lock);
  if (!held) return false;
  if (!has_parallel_threads(PyThreadState_Get())) activation.free_locks().add(lock);
  return draw();
}

std::span<random::Number> numbers_of(Strided array) {
  return {reinterpret_cast<random::Number*>(array.data()), array.bytes() / sizeof(random::Number)};
}

}  // namespace

Word draw_one(Activation* activation, const Distribution* distribution, PyObject* generator,
              random::Number* parameters) {
  activation->need_gil();
  const auto draw = [=] { return distribution->one(generator, parameters); };
  PyObject* const lock = lock_of(distribution->family, generator);
  if (!lock || activation->free_locks().contains(lock)) return draw();
  return draw_under_lock(*activation, lock, draw);
}

Word draw_many(Activation* activation, const Distribution* distribution, PyObject* generator,
               const Word* layouts, Word count) {
  activation->need_gil();
  random::Batch batch;
  for (Word k = 0; k < count; ++k, layouts = Strided(layouts).end()) {
    batch.parameters[k] = numbers_of(Strided(layouts));
  }
  batch.results = numbers_of(Strided(layouts));
  // Only a joint distribution repeats arithmetic that NumPy does by ufuncs.
  batch.minds_underflow = !distribution->one && count && error_mode().watched & FE_UNDERFLOW;
  PyObject* const lock = lock_of(distribution->family, generator);
  const bool is_long = lock && std::ssize(batch.results) >= kWorthDroppingGil / kWorkPerDraw;
  const auto draw = [&] {
    if (is_long) activation->drop_gil();
    const bool has_drawn = distribution->many(generator, batch);
    activation->need_gil();
    return has_drawn;
  };
  if (!lock || (!is_long && activation->free_locks().contains(lock))) return draw();
  return draw_under_lock(*activation, lock, draw);
}

}  // namespace guardjit::runtime
