#include "cache/call.h"

#include "cache/extra_state.h"
#include "cache/hook_door.h"
#include "cache/recheck.h"
#include "cpython/code.h"
#include "cpython/tracing.h"
#if __has_include("resume/resume.h")
#include "resume/resume.h"
#else
namespace guardjit {
static bool is_resume(Borrowed<>) { return false; }
static Ref<> run_trampoline(const Caller&, Ref<> r) { return r; }
}  // namespace guardjit
#endif

namespace guardjit {
namespace {

// The C stack that the built-in compiler may need.
constexpr size_t kCompilerStack = 96 * 1024;

// `outgoing` has the arguments and then the forwarded values, with null for a recheck.
Ref<> run_forwarding(ThreadContext& context, Entry& entry, const Inputs& inputs,
                     RefStack& outgoing) {
  RecheckLoan loan(entry, inputs, outgoing.view().subspan(inputs.arguments.size()));
  for (size_t i = inputs.arguments.size(); i < outgoing.size(); ++i) {
    if (outgoing[i] == nullptr) outgoing.fill(i, loan.begin());
    if (outgoing[i] == nullptr) return {};
  }
  return call_exempt(context, entry.callable(), outgoing.view().data(), outgoing.size());
}

[[gnu::always_inline]] inline Ref<> run_entry(ThreadContext& context, Entry& entry,
                                              const Inputs& inputs, RefStack& outgoing) {
  if (!entry.callable()) return {};
  if (outgoing.size() > inputs.arguments.size()) {
    return run_forwarding(context, entry, inputs, outgoing);
  }
  return call_exempt(context, entry.callable(), inputs.arguments.data(), inputs.arguments.size());
}

// The misses of the built-in compiler that must cost next to nothing.
bool declines_to_compile(const ThreadContext& context, const Caller& caller, const Call& call) {
  if (!caller.client->built_in || context.frozen > 0) return false;
  const Account& account = *caller.account.get();
  if (account.warned.get() && account.held.get() >= caller.client->max_entries) return true;
  if (call.shelf && call.shelf->pause.get() > 0) return call.shelf->pause.add(-1), true;
  return !stack_has_room(kCompilerStack);
}

// None, or an entry and a tuple of what it forwards.
Ref<> ask_client(ThreadContext& context, const Caller& caller, const Call& call) {
  const Unhooked unhooked(context);
  const std::span<PyObject* const> arguments = call.inputs.arguments;
  Ref<> tuple = steal(PyTuple_New(static_cast<Py_ssize_t>(arguments.size())));
  if (!tuple) return {};
  for (size_t i = 0; i < arguments.size(); ++i) {
    PyTuple_SET_ITEM(tuple.get(), i, retain(arguments[i]).release());
  }
  return steal(PyObject_CallMethod(caller.client.object(), "miss", "OOOO", caller.account.object(),
                                   call.inputs.function.get(), call.code.object(), tuple.get()));
}

[[gnu::noinline]] Ref<> run_miss(ThreadContext& context, const Caller& caller, const Call& call) {
  if (declines_to_compile(context, caller, call)) return {};
  Ref<> answer = ask_client(context, caller, call);
  if (!answer && caller.client->built_in && PyErr_ExceptionMatches(PyExc_RecursionError)) {
    PyErr_Clear();  // The original may well fit in what is left.
  }
  if (!answer || answer.get() == Py_None) return {};

  PyObject *made, *values;
  if (!PyArg_ParseTuple(answer.get(), "O!O!", NativeType<Entry>::get(), &made, &PyTuple_Type,
                        &values)) {
    return {};
  }
  Entry& entry = *reinterpret_cast<Entry*>(made);
  const std::span<const int64_t> forwards = entry.program()->forwards();
  const size_t count = call.inputs.arguments.size();
  auto** storage =
      static_cast<PyObject**>(__builtin_alloca((count + forwards.size()) * sizeof(PyObject*)));
  copy_pointers(call.inputs.arguments, storage);
  RefStack outgoing(storage, count);
  for (size_t i = 0; i < forwards.size(); ++i) {
    PyObject* value = PyTuple_GetItem(values, static_cast<Py_ssize_t>(i));
    if (value == nullptr) return {};
    outgoing.push(forwards[i] == GuardProgram::kRecheck ? Ref<>() : retain(value));
  }
  return run_entry(context, entry, call.inputs, outgoing);
}

// The entry and the forwarded values are released when this returns.
[[gnu::noinline]] Ref<> look_up_and_run(ThreadContext& context, const Caller& caller,
                                        const Call& call, bool counted) {
  if (Ref<Table> table = call.shelf ? call.shelf->table() : Ref<Table>()) {
    const size_t count = call.inputs.arguments.size(), forwards = table->most_forwards();
    auto** storage =
        static_cast<PyObject**>(__builtin_alloca((count + forwards) * sizeof(PyObject*)));
    if (forwards > 0) copy_pointers(call.inputs.arguments, storage);
    RefStack outgoing(storage, count);
    Ref<Entry> entry;
    Verdict verdict;
    {
      const Unhooked unhooked(context);
      verdict = table->find(call.inputs, entry, outgoing);
      table.reset();  // A long call must not keep the other entries alive.
    }
    if (verdict == Verdict::kError) return {};
    if (verdict == Verdict::kPass) {
      if (counted) caller.account->hits.add();
      entry->hits().add();
      // Ticks lost to a race only blur the order of eviction.
      const int64_t now = call.shelf->clock.get() + 1;
      call.shelf->clock.set(now);
      entry->last_used.set(now);
      return run_entry(context, *entry.get(), call.inputs, outgoing);
    }
  }
  if (counted) caller.account->misses.add();
  return run_miss(context, caller, call);
}

}  // namespace

bool must_run_plain(const ThreadContext& context, const Client& client,
                    Borrowed<PyCodeObject> code) {
  if (context.disabled > 0 || switches.disable.load(std::memory_order_relaxed)) return true;
  return client.built_in && lines_are_traced(code) &&
         !switches.under_trace.load(std::memory_order_relaxed);
}

Ref<> run_call(ThreadContext& context, const Caller& caller, const Call& call) {
  Ref<> result = look_up_and_run(context, caller, call, /*counted=*/true);
  if (!result) {
    if (!PyErr_Occurred()) caller.account->fallbacks.add();
  } else if (caller.client->built_in && is_resume(result)) {
    const NestedScope nested(context, *caller.client.get());
    return run_trampoline(caller, std::move(result));
  }
  return result;
}

Ref<> run_continuation(const Caller& caller, Borrowed<> function, Borrowed<PyCodeObject> code,
                       std::span<PyObject* const> arguments) {
  ThreadContext& context = this_thread_context();
  if (must_run_plain(context, *caller.client.get(), code)) return {};
  if (arguments.size() != parameter_count(code)) {
    PyErr_SetString(PyExc_SystemError, "a continuation got the wrong number of values");
    return {};
  }
  const ExtraState* state = ExtraState::find(code);
  const Ref<Shelf> shelf = state ? state->shelf(caller.client->tag) : Ref<Shelf>();
  return look_up_and_run(context, caller, {{function, arguments}, code, shelf}, /*counted=*/false);
}

}  // namespace guardjit
