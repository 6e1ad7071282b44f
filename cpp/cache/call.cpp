#include "cache/hit_path.h"

#include "cache/extra_state.h"
#include "cache/hook_entry.h"
#include "cache/recheck.h"
#include "cpython/code_objects.h"
#include "cpython/profilers.h"

namespace guardjit {
namespace {

// The C stack that a transparent client's compiler may need.
constexpr size_t kCompilerStack = 96 * 1024;

// The misses that must cost next to nothing.
bool declines_to_compile(const ThreadContext& context, const Caller& caller, const Call& call) {
  // Our modules may be gone. Only a function that its author gave to `specialize` still tries.
  const bool is_hooked = caller.client.get() == context.hook_client();
  if ((caller.client->transparent || is_hooked) && is_finalizing()) return true;
  if (!caller.client->transparent) return false;
  if (call.entry_list && call.entry_list->pause.get() > 0)
    return call.entry_list->pause.add(-1), true;
  if (context.frozen > 0) return false;
  const CallStats& stats = *caller.stats.get();
  if (stats.warned.get() && stats.held.get() >= caller.client->max_entries) return true;
  return !stack_has_room(kCompilerStack);
}

// None, an exit that runs the call, or an entry and a tuple of what it forwards.
Ref<> ask_client(ThreadContext& context, const Caller& caller, const Call& call) {
  const Unhooked unhooked(context);
  const std::span<PyObject* const> arguments = call.inputs.arguments;
  Ref<> tuple = steal(PyTuple_New(static_cast<Py_ssize_t>(arguments.size())));
  if (!tuple) return {};
  for (size_t i = 0; i < arguments.size(); ++i) {
    PyTuple_SET_ITEM(tuple.get(), i, retain(arguments[i]).release());
  }
  return steal(PyObject_CallMethod(caller.client.object(), "miss", "OOOO", caller.stats.object(),
                                   call.inputs.function.get(), call.code.object(), tuple.get()));
}

// Other threads and signal handlers run during a compile, so what it read may have changed since.
bool forward_afresh(ThreadContext& context, const Entry& entry, const Inputs& inputs,
                    RefStack& outgoing) {
  const Unhooked unhooked(context);
  const GuardProgram& program = *entry.program().get();
  const auto check = [&](Registers& registers) {
    const Step* stopped;
    const Verdict verdict = run_steps(program.steps(), registers, stopped);
    if (verdict != Verdict::kPass) return verdict;
    for (const int64_t index : program.forwards()) {
      outgoing.push(index == GuardProgram::kRecheck ? Ref<>() : retain(registers.objects[index]));
    }
    return verdict;
  };
  return with_registers(program.register_counts(), inputs, check) == Verdict::kPass;
}

[[gnu::noinline]] Ref<> run_profiled(ThreadContext& context, const Caller& caller, Entry& entry,
                                     const Inputs& inputs, RefStack& outgoing) {
  Ref<PyCodeObject> code =
      retain(reinterpret_cast<PyCodeObject*>(PyFunction_GET_CODE(inputs.function.get())));
  const Ref<> continuations = attachment_of(code);
  if (continuations && PyDict_Check(continuations.get()) && PyDict_Size(continuations.get()) > 0) {
    code = profiler_alias_of(code);
  }
  if (!code || !announce_call(code)) return {};
  return announce_return(code, run_entry(context, caller, entry, inputs, outgoing));
}

}  // namespace

Ref<> run_with_shadow_frame(ThreadContext& context, const Caller& caller, Entry& entry,
                            const Call& call, RefStack& outgoing) {
  if (!entry.callable()) return {};
  const ShadowFrame frame(call.inputs.function, call.code);
  if (frame.is_profiled()) return run_profiled(context, caller, entry, call.inputs, outgoing);
  return run_entry(context, caller, entry, call.inputs, outgoing);
}

bool poll(ThreadContext& context, Entry& entry) {
  const Unhooked unhooked(context);
  return bool(steal(PyObject_CallMethod(entry.object(), "_poll", nullptr)));
}

Ref<> run_forwarding(ThreadContext& context, const Caller& caller, Entry& entry,
                     const Inputs& inputs, RefStack& outgoing) {
  RecheckLoan loan(caller, entry, inputs, outgoing.view().subspan(inputs.arguments.size()));
  for (size_t i = inputs.arguments.size(); i < outgoing.size(); ++i) {
    if (outgoing[i] == nullptr) outgoing.fill(i, loan.begin());
    if (outgoing[i] == nullptr) return {};
  }
  return call_exempt(context, entry.callable(), outgoing.view().data(), outgoing.size());
}

Ref<> run_miss(ThreadContext& context, const Caller& caller, const Call& call) {
  if (declines_to_compile(context, caller, call)) return {};
  Ref<> answer = ask_client(context, caller, call);
  if (!answer && caller.client->transparent && PyErr_ExceptionMatches(PyExc_RecursionError)) {
    PyErr_Clear();  // The original may well fit in what is left.
  }
  if (!answer || answer.get() == Py_None) return {};
  if (Py_IS_TYPE(answer.get(), exit_handler.type)) return caller.stats->fallbacks.add(), answer;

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
  if (caller.client->transparent) {
    const Ref<Entry> held = retain(&entry);
    answer.reset();  // Its values would outlive the stores that replace them.
    if (!entry.callable() || !forward_afresh(context, entry, call.inputs, outgoing)) return {};
    return run_with_shadow_frame(context, caller, entry, call, outgoing);
  }
  for (size_t i = 0; i < forwards.size(); ++i) {
    PyObject* value = PyTuple_GetItem(values, static_cast<Py_ssize_t>(i));
    if (value == nullptr) return {};
    outgoing.push(forwards[i] == GuardProgram::kRecheck ? Ref<>() : retain(value));
  }
  return run_entry(context, caller, entry, call.inputs, outgoing);
}

Ref<> finish_if_resumed(ThreadContext& context, const Caller& caller, Ref<> result) {
  if (!Py_IS_TYPE(result.get(), exit_handler.type)) return result;
  const NestedScope nested(context, *caller.client.get());
  return exit_handler.finish(caller, std::move(result));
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
  const Ref<EntryList> entry_list =
      state ? state->entry_list(caller.client->tag) : Ref<EntryList>();
  return look_up_and_run(context, caller, {{function, arguments}, code, entry_list},
                         /*counted=*/false);
}

}  // namespace guardjit
