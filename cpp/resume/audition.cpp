#include "resume/audition.h"

#include <structmember.h>

#include <algorithm>

#include "resume/constructor.h"
#include "resume/handover.h"
#include "resume/resume.h"

namespace guardjit {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

// Calls before any is timed, so that gates have compiled and closed; and calls to give up after.
constexpr uint32_t kWarmUp = 64, kLastCall = 256;
// In a call that takes this many nanoseconds, only the breaks of a loop can matter.
constexpr int64_t kLongCall = 1'000'000;

size_t samples_in(const Audition::Times& times) {
  return std::min(times.count.load(kRelaxed), Audition::kSamples);
}

// Low enough that pauses do not move it.
int64_t lower_quartile(const Audition::Times& times) {
  std::array<int64_t, Audition::kSamples> sorted;
  const size_t count = samples_in(times);
  for (size_t i = 0; i < count; ++i) sorted[i] = times.nanoseconds[i].load(kRelaxed);
  std::nth_element(sorted.begin(), sorted.begin() + count / 4, sorted.begin() + count);
  return sorted[count / 4];
}

enum class Verdict { kUndecided, kWins, kLoses };

Verdict judge(const Audition& audition) {
  const size_t with = samples_in(audition.with), without = samples_in(audition.without);
  if (with < 2) return Verdict::kUndecided;
  const int64_t compiled = lower_quartile(audition.with) + audition.handicap;
  if (compiled > kLongCall) return Verdict::kWins;
  if (without < 2) return Verdict::kUndecided;
  const int64_t plain = lower_quartile(audition.without);
  if (plain > 3 * compiled) return Verdict::kWins;
  if (std::min(with, without) < Audition::kSamples) return Verdict::kUndecided;
  return plain * 21 < compiled * 20 ? Verdict::kLoses : Verdict::kWins;
}

// Irregular, so that a caller whose arguments take turns does not give one side all the big ones.
bool is_plain_turn(const Audition& audition, uint32_t call) {
  return samples_in(audition.with) >= 2 && __builtin_parity(call);
}

Ref<> run_timed(Audition& audition, bool is_plain, PyObject* const* arguments, size_t count) {
  Lap lap{retain(&audition), is_plain, nanoseconds_now()};
  const Ref<>& callable = is_plain ? audition.plain : audition.compiled;
  Ref<> result = steal(PyObject_Vectorcall(callable.get(), arguments, count, nullptr));
  if (result && is_resume(result)) {
    reinterpret_cast<Resume*>(result.get())->lap = std::move(lap);
  } else if (result) {
    lap.end();
  }
  return result;
}

[[gnu::noinline]] Ref<> run_unsettled(Audition& audition, PyObject* const* arguments,
                                      size_t count) {
  // Inside frozen(), losing would turn the next call into an error.
  const uint32_t call = thread_context.frozen > 0 ? 0 : audition.calls.fetch_add(1, kRelaxed);
  if (call >= kWarmUp) {
    const Verdict verdict = call < kLastCall ? judge(audition) : Verdict::kWins;
    if (verdict == Verdict::kUndecided) {
      return run_timed(audition, is_plain_turn(audition, call), arguments, count);
    }
    if (!audition.settled.exchange(true) && verdict == Verdict::kLoses) {
      const Unhooked unhooked;
      const RecursionHeadroom headroom;
      if (!steal(PyObject_Vectorcall(audition.on_losing.get(), arguments, count, nullptr)))
        return {};
    }
  }
  return steal(PyObject_Vectorcall(audition.compiled.get(), arguments, count, nullptr));
}

PyObject* call(PyObject* self, PyObject* const* arguments, size_t count, PyObject* keywords) {
  Audition& audition = *reinterpret_cast<Audition*>(self);
  if (keywords == nullptr && !audition.settled.load(kRelaxed)) {
    return run_unsettled(audition, arguments, count).release();
  }
  return PyObject_Vectorcall(audition.compiled.get(), arguments, count, keywords);
}

PyObject* get_attribute(PyObject* self, PyObject* name) {
  return PyObject_GetAttr(reinterpret_cast<Audition*>(self)->compiled.get(), name);
}

Ref<Audition> construct(Arguments arguments) {
  if (arguments.size() != 4) {
    return refuse<Audition>("Audition(compiled, plain, on_losing, handicap)");
  }
  const int64_t handicap = PyLong_AsLongLong(arguments[3]);
  if (handicap == -1 && PyErr_Occurred()) return {};
  Ref<Audition> made = NativeType<Audition>::make();
  if (!made) return {};
  made->vectorcall = call;
  made->compiled = retain(arguments[0]);
  made->plain = retain(arguments[1]);
  made->on_losing = retain(arguments[2]);
  made->handicap = handicap;
  return made;
}

PyMemberDef members[] = {{"__vectorcalloffset__", T_PYSSIZET, sizeof(PyObject), READONLY, nullptr},
                         {}};

}  // namespace

void Lap::end() const {
  Audition::Times& times = is_plain ? audition->without : audition->with;
  const size_t position = times.count.load(kRelaxed);
  times.nanoseconds[position % Audition::kSamples].store(nanoseconds_now() - began, kRelaxed);
  times.count.store(position + 1, kRelaxed);
}

bool add_audition(Borrowed<> module) {
  return NativeType<Audition>::define("guardjit._cache.Audition",
                                      Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_HAVE_VECTORCALL,
                                      {{Py_tp_call, slot(PyVectorcall_Call)},
                                       {Py_tp_getattro, slot(get_attribute)},
                                       {Py_tp_members, members}}) &&
         add_constructible<Audition, construct>(module);
}

}  // namespace guardjit
