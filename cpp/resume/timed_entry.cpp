#include "resume/timed_entry.h"

#include <structmember.h>

#include "resume/clock.h"
#include "resume/constructor.h"
#include "resume/handover.h"

namespace guardjit {
namespace {

using Verdict = ABTimer::Verdict;

// Irregular, so that a caller whose arguments alternate does not give one side all the big ones.
bool runs_plain(const TimedEntry& entry, int64_t call) {
  return entry.timer.has_compiled_time() && __builtin_parityll(call);
}

Ref<> run_timed(TimedEntry& entry, bool is_plain, PyObject* const* arguments, size_t count) {
  TimedCall timed{retain(&entry), is_plain, tiering_clock.now()};
  const Ref<>& callable = is_plain ? entry.plain : entry.compiled;
  Ref<> result = steal(PyObject_Vectorcall(callable.get(), arguments, count, nullptr));
  if (result && is_resume(result)) {
    reinterpret_cast<Resume*>(result.get())->timed = std::move(timed);
  } else if (result) {
    timed.end();
  }
  return result;
}

[[gnu::noinline]] Ref<> run_undecided(TimedEntry& entry, PyObject* const* arguments, size_t count) {
  // Inside frozen(), dropping the entry would turn the next call into an error.
  const int64_t call =
      thread_context.frozen > 0 ? -1 : entry.calls.fetch_add(1, std::memory_order_relaxed);
  if (call >= entry.timer.rules.warm_up) {
    const Verdict verdict = call < entry.last_call ? entry.timer.judge() : Verdict::kCompiledWins;
    if (verdict == Verdict::kUndecided) {
      return run_timed(entry, runs_plain(entry, call), arguments, count);
    }
    if (entry.timer.finish() && verdict == Verdict::kPlainWins) {
      const Unhooked unhooked;
      const RecursionHeadroom headroom;
      if (!steal(PyObject_Vectorcall(entry.on_slower.get(), arguments, count, nullptr))) return {};
    }
  }
  return steal(PyObject_Vectorcall(entry.compiled.get(), arguments, count, nullptr));
}

PyObject* call(PyObject* self, PyObject* const* arguments, size_t count, PyObject* keywords) {
  TimedEntry& entry = *reinterpret_cast<TimedEntry*>(self);
  if (keywords == nullptr && !entry.timer.is_finished()) {
    return run_undecided(entry, arguments, count).release();
  }
  return PyObject_Vectorcall(entry.compiled.get(), arguments, count, keywords);
}

PyObject* get_attribute(PyObject* self, PyObject* name) {
  return PyObject_GetAttr(reinterpret_cast<TimedEntry*>(self)->compiled.get(), name);
}

bool parse_integer(PyObject* object, int64_t& number) {
  number = PyLong_AsLongLong(object);
  return number != -1 || !PyErr_Occurred();
}

Ref<TimedEntry> construct(Arguments arguments) {
  if (arguments.size() != 6) {
    return refuse<TimedEntry>("TimedEntry(compiled, plain, on_slower, rules, overhead, last_call)");
  }
  Ref<TimedEntry> made = NativeType<TimedEntry>::make();
  if (!made || !parse_timing_rules(arguments[3], made->timer.rules) ||
      !parse_integer(arguments[4], made->timer.overhead) ||
      !parse_integer(arguments[5], made->last_call)) {
    return {};
  }
  made->vectorcall = call;
  made->compiled = retain(arguments[0]);
  made->plain = retain(arguments[1]);
  made->on_slower = retain(arguments[2]);
  return made;
}

PyObject* read_clock(PyObject*, PyObject*) { return PyLong_FromLongLong(tiering_clock.now()); }

PyObject* simulate_clock(PyObject*, PyObject* argument) {
  int64_t step;
  if (!parse_integer(argument, step)) return nullptr;
  return PyLong_FromLongLong(tiering_clock.simulate(step));
}

PyObject* advance_clock(PyObject*, PyObject* argument) {
  int64_t nanoseconds;
  if (!parse_integer(argument, nanoseconds)) return nullptr;
  tiering_clock.advance(nanoseconds);
  return retain(Py_None).release();
}

PyMethodDef functions[] = {
    {"read_clock", read_clock, METH_NOARGS, "The tiering clock, in nanoseconds."},
    {"simulate_clock", simulate_clock, METH_O, "Set its step, or -1 for real time; give the last."},
    {"advance_clock", advance_clock, METH_O, "Move simulated time on."},
    {}};

PyMemberDef members[] = {{"__vectorcalloffset__", T_PYSSIZET, sizeof(PyObject), READONLY, nullptr},
                         {}};

}  // namespace

void TimedCall::end() const { entry->timer.record(is_plain, tiering_clock.now() - began); }

bool parse_timing_rules(Borrowed<> tuple, TimingRules& rules) {
  if (!PyArg_Parse(tuple.get(), "(iiiiiiii)", &rules.warm_up, &rules.fewest_samples, &rules.samples,
                   &rules.percentile, &rules.long_sample, &rules.first_margin, &rules.margin,
                   &rules.tolerance_percent)) {
    return false;
  }
  if (rules.valid()) return true;
  PyErr_Format(PyExc_ValueError, "timing rules need 1 to %d samples and a percentile below 100",
               TimingRules::kMostSamples);
  return false;
}

bool add_timing(Borrowed<> module) {
  return NativeType<TimedEntry>::define("guardjit._cache.TimedEntry",
                                        Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_HAVE_VECTORCALL,
                                        {{Py_tp_call, slot(PyVectorcall_Call)},
                                         {Py_tp_getattro, slot(get_attribute)},
                                         {Py_tp_members, members}}) &&
         add_constructible<TimedEntry, construct>(module) &&
         PyModule_AddFunctions(module, functions) == 0;
}

}  // namespace guardjit
