#include "resume/handover.h"

#include "resume/call_out.h"
#include "resume/constructor.h"

namespace guardjit {
namespace {

// The first constant that a continuation uses.
struct Prologue : NativeObject {
  FrameMap map;
};

PyObject* misused() {
  PyErr_SetString(PyExc_SystemError, "a continuation was run without the values of its frame");
  return nullptr;
}

PyObject* none() { return retain(Py_None).release(); }

// Resume(thrown, point, function, values, ...), outermost frame first. In the place of `thrown`
// may stand the frames of a callee. They are dropped, but for their exception, unless awaited.
Ref<Resume> construct_resume(Arguments arguments) {
  constexpr const char* kUsage = "Resume(exception or Resume or None, point, function, tuple, ...)";
  if (arguments.size() < 4 || arguments.size() % 3 != 1) return refuse<Resume>(kUsage);
  PyObject* thrown = arguments[0] == Py_None ? nullptr : arguments[0];
  Ref<Resume> inner;
  if (thrown && is_resume(thrown)) {
    Resume* callee = reinterpret_cast<Resume*>(std::exchange(thrown, nullptr));
    if (Point(PyLong_AsLong(arguments[arguments.size() - 3])).awaits_callee()) {
      inner = retain(callee);
    } else {
      while (callee->inner) callee = callee->inner.get();
      thrown = callee->thrown.get();
    }
  }
  if (thrown && !PyExceptionInstance_Check(thrown)) return refuse<Resume>(kUsage);
  for (size_t end = arguments.size(); end > 1; end -= 3) {
    const long point = PyLong_AsLong(arguments[end - 3]);
    PyObject *function = arguments[end - 2], *values = arguments[end - 1];
    if (point < 0 || !PyFunction_Check(function) || !PyTuple_Check(values)) {
      return refuse<Resume>(kUsage);
    }
    Ref<Resume> frame = NativeType<Resume>::make();
    if (!frame) return {};
    frame->point = Point(point);
    frame->function = retain(function);
    frame->values = retain(values);
    frame->thrown = retain(std::exchange(thrown, nullptr));
    frame->inner = std::move(inner);
    inner = std::move(frame);
  }
  return inner;
}

Ref<Prologue> construct_prologue(Arguments arguments) {
  if (arguments.size() != 1 || !PyTuple_Check(arguments[0]))
    return refuse<Prologue>("Prologue(map)");
  Ref<Prologue> made = NativeType<Prologue>::make();
  return made && made->map.parse(arguments[0]) ? made : Ref<Prologue>();
}

// `~prologue`. From here on the frame is the only owner of its values, as in a plain call.
PyObject* fill_frame(PyObject* self) {
  const FrameMap& map = reinterpret_cast<Prologue*>(self)->map;
  const std::optional<RunningFrame> frame = RunningFrame::current();
  Resume* resume = resume_of(frame);
  if (!resume || !resume->values || PyTuple_GET_SIZE(resume->values.get()) != map.size()) {
    return misused();
  }
  map.fill(*frame, resume->values);
  if (resume->call_out) resume->call_out->frames.push_back({*frame, &map, resume->values});
  resume->values.reset();
  // The original function would not have cost what it took to get here.
  if (resume->timed.is_plain) resume->timed.began = tiering_clock.now();
  return none();
}

// `-prologue`: the result of the inlined frame, or the exception that the exit came with.
PyObject* proceed(PyObject*) {
  Resume* resume = resume_of(RunningFrame::current());
  if (resume && resume->inner) return finish(*resume->caller, std::move(resume->inner)).release();
  if (!resume || !resume->thrown) return misused();
  raise_again(std::move(resume->thrown));
  return nullptr;
}

Ref<OsrEntry> construct_osr_entry(Arguments arguments) {
  if (arguments.size() != 3 || !PyLong_Check(arguments[0]) || !PyTuple_Check(arguments[1]) ||
      !PyCode_Check(arguments[2])) {
    return refuse<OsrEntry>("OsrEntry(point, map, key)");
  }
  Ref<OsrEntry> made = NativeType<OsrEntry>::make();
  if (!made || !made->map.parse(arguments[1])) return {};
  made->point = Point(PyLong_AsLong(arguments[0]));
  made->key = retain(reinterpret_cast<PyCodeObject*>(arguments[2]));
  return PyErr_Occurred() ? Ref<OsrEntry>() : made;
}

PyObject* close_as_slower(OsrEntry& entry) {
  entry.open = false;
  const Unhooked unhooked;
  const RecursionHeadroom headroom;
  return steal(PyObject_CallNoArgs(entry.on_slower.get())) ? none() : nullptr;
}

void start_stopwatch(const OsrEntry& entry) {
  Resume* resume = resume_of(RunningFrame::current());
  if (!resume || resume->stopwatch) return;
  resume->stopwatch = entry.stopwatch;
  resume->stopwatch->start();
}

// The arrivals to let pass before asking again, or -1 with an error set.
long ask_for_budget(const OsrEntry& entry) {
  if (thread_context.frozen > 0) return 1;
  const Unhooked unhooked;
  const RecursionHeadroom headroom;
  const Ref<> answer = steal(PyObject_CallNoArgs(entry.on_threshold.get()));
  return answer ? PyLong_AsLong(answer.get()) : -1;
}

// `~entry`: None if the continuation is to go on.
PyObject* arrive(PyObject* self) {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  OsrEntry& entry = *reinterpret_cast<OsrEntry*>(self);
  if (!entry.open.load(kRelaxed)) return none();
  if (entry.is_timed.load(kRelaxed)) start_stopwatch(entry);
  if (const long countdown = entry.countdown.load(kRelaxed); countdown > 0) {
    // Inside frozen(), reaching the threshold would turn a warm call into an error.
    if (thread_context.frozen == 0) entry.countdown.store(countdown - 1, kRelaxed);
    return none();
  }
  if (const long arrivals = entry.must_ask.load(kRelaxed) ? ask_for_budget(entry) : 0;
      arrivals != 0) {
    if (PyErr_Occurred()) return nullptr;
    entry.countdown.store(arrivals - 1, kRelaxed);
    return none();
  }
  const std::optional<RunningFrame> frame = RunningFrame::current();
  Resume* resume = resume_of(frame);
  // A frame that someone is looking at must last as long as the call.
  if (!resume || frame->is_observed()) return none();
  if (entry.on_slower) {
    const LoopTiming::Advice advice = entry.timing.arrive();
    if (advice == LoopTiming::Advice::kStay) return none();
    if (advice == LoopTiming::Advice::kClose) return close_as_slower(entry);
  }
  if (!(resume->values = entry.map.take(*frame))) return nullptr;
  resume->osr_entry = retain(&entry);
  return retain(self).release();
}

PyObject* close(PyObject* self, PyObject*) {
  reinterpret_cast<OsrEntry*>(self)->open = false;
  return none();
}

PyObject* wait_for(PyObject* self, PyObject* arrivals) {
  const long count = PyLong_AsLong(arrivals);
  if (count == -1 && PyErr_Occurred()) return nullptr;
  reinterpret_cast<OsrEntry*>(self)->countdown = count;
  return none();
}

// Must be called before any continuation has the entry.
PyObject* time_loop(PyObject* self, PyObject* arguments) {
  OsrEntry& entry = *reinterpret_cast<OsrEntry*>(self);
  PyObject *on_slower, *rules;
  int block;
  if (!PyArg_ParseTuple(arguments, "OOii", &on_slower, &rules, &block, &entry.timing.rest_growth) ||
      !parse_timing_rules(rules, entry.timing.timer.rules)) {
    return nullptr;
  }
  if (block < 1) return PyErr_Format(PyExc_ValueError, "a block needs at least one trip");
  entry.timing.block = block;
  entry.on_slower = retain(on_slower);
  return none();
}

// Must be called before any continuation has the entry.
PyObject* prepare_waiting(PyObject* self, PyObject* arguments) {
  OsrEntry& entry = *reinterpret_cast<OsrEntry*>(self);
  PyObject *stopwatch, *on_threshold;
  if (!PyArg_ParseTuple(arguments, "O!O", NativeType<Stopwatch>::get(), &stopwatch, &on_threshold))
    return nullptr;
  entry.stopwatch = retain(reinterpret_cast<Stopwatch*>(stopwatch));
  entry.on_threshold = retain(on_threshold);
  return none();
}

PyObject* set_waiting(PyObject* self, PyObject* arguments) {
  OsrEntry& entry = *reinterpret_cast<OsrEntry*>(self);
  int is_timed, must_ask;
  if (!PyArg_ParseTuple(arguments, "pp", &is_timed, &must_ask)) return nullptr;
  if (!entry.stopwatch) return PyErr_Format(PyExc_ValueError, "the entry has no stopwatch");
  entry.is_timed = is_timed;
  entry.must_ask = must_ask;
  return none();
}

PyMethodDef osr_entry_methods[] = {
    {"prepare_waiting", prepare_waiting, METH_VARARGS, "Name the stopwatch and the requests."},
    {"set_waiting", set_waiting, METH_VARARGS, "Switch the stopwatch and the requests on or off."},
    {"close", close, METH_NOARGS, "Let every arrival go on as Python."},
    {"wait_for", wait_for, METH_O, "Let this many arrivals go on as Python."},
    {"time_loop", time_loop, METH_VARARGS, "Time the loop with this entry and without."},
    {}};

}  // namespace

Resume* resume_of(const std::optional<RunningFrame>& frame) {
  const Borrowed<> cargo = frame ? cargo_of(frame->function()) : Borrowed<>();
  if (!cargo || !is_resume(cargo)) return nullptr;
  return reinterpret_cast<Resume*>(cargo.get());
}

bool add_handover_types(Borrowed<> module) {
  constexpr unsigned long kFlags = Py_TPFLAGS_IMMUTABLETYPE;
  return NativeType<Resume>::define("guardjit._cache.Resume", kFlags) &&
         NativeType<Prologue>::define(
             "guardjit._cache.Prologue", kFlags,
             {{Py_nb_invert, slot(fill_frame)}, {Py_nb_negative, slot(proceed)}}) &&
         NativeType<OsrEntry>::define(
             "guardjit._cache.OsrEntry", kFlags,
             {{Py_nb_invert, slot(arrive)}, {Py_tp_methods, osr_entry_methods}}) &&
         add_constructible<Resume, construct_resume>(module) &&
         add_constructible<Prologue, construct_prologue>(module) &&
         add_constructible<OsrEntry, construct_osr_entry>(module);
}

}  // namespace guardjit
