// Alternates between continuations and compiled code, on one C frame, until there is a result.
#include <algorithm>

#include "cache/extra_state.h"
#include "cpython/layouts/objects.h"
#include "cpython/stack.h"
#include "resume/call_out.h"
#include "resume/handover.h"
#include "resume/portable_iterators.h"
#include "resume/resume.h"

namespace guardjit {
namespace {

// Called as builder(code, point) for a continuation that the code's attachment does not have.
SharedRef<>& builder() {
  static auto* const held = new SharedRef<>;  // Outlives the interpreter, so is never destroyed.
  return *held;
}

PyObject* set_builder(PyObject*, PyObject* function) {
  builder().exchange(retain(function));
  return retain(Py_None).release();
}

[[gnu::noinline]] Ref<> build_continuation(Borrowed<> code, Borrowed<> point) {
  const Unhooked unhooked;
  const RecursionHeadroom headroom;
  const Ref<> build = builder().load();
  Ref<> made =
      build ? steal(PyObject_CallFunctionObjArgs(build.get(), code.get(), point.get(), nullptr))
            : Ref<>();
  if (made && PyCode_Check(made.get())) return made;
  if (!PyErr_Occurred()) PyErr_SetString(PyExc_SystemError, "no continuation could be built");
  return {};
}

// The attachment is a dict from points to continuations.
Ref<> find_continuation(const Resume& resume, Borrowed<PyCodeObject> code) {
  const bool throws = resume.thrown && !resume.point.awaits_callee();
  const Point point = throws ? resume.point.as(Point::kThrow) : resume.point;
  const Ref<> key = steal(PyLong_FromLong(point.encoded()));
  if (!key) return {};
  if (const Ref<> known = attachment_of(code); known && PyDict_Check(known.get())) {
    if (Ref<> found = dict_item(known, key)) return found;
  }
  return build_continuation(code.object(), key);
}

// An exception that comes between the two worlds, such as Ctrl-C during a compile, is raised in the
// innermost frame, so that every handler and `with` block gets to see it.
void throw_pending(Resume& resume) {
  Resume* innermost = &resume;
  while (innermost->inner) innermost = innermost->inner.get();
  innermost->thrown = take_exception();
}

// This must not give the exception a new context, as PyErr_SetObject would.
Ref<> propagate(Ref<> exception) {
  PyObject* error = exception.release();
  PyErr_Restore(retain(PyExceptionInstance_Class(error)).release(), error,
                PyException_GetTraceback(error));
  return {};
}

// Calls the function of a continuation. The arguments only keep the signature true: the prologue
// overwrites them.
Ref<> call_continuation(Borrowed<> function, Borrowed<PyCodeObject> code) {
  const auto count = static_cast<size_t>(code->co_argcount);
  auto** arguments = static_cast<PyObject**>(__builtin_alloca((count + 1) * sizeof(PyObject*)));
  std::fill_n(arguments, count, Py_None);
  return steal(PyObject_Vectorcall(function.get(), arguments, count, nullptr));
}

// A generator that goes on from a frame of a generator function when it is first advanced.
PyObject* make_generator(PyObject*, PyObject* frame) {
  Resume* resume = is_resume(frame) ? reinterpret_cast<Resume*>(frame) : nullptr;
  const Ref<PyCodeObject> code =
      retain(resume ? reinterpret_cast<PyCodeObject*>(PyFunction_GET_CODE(resume->function.get()))
                    : nullptr);
  if (!code || !(code->co_flags & CO_GENERATOR)) {
    return PyErr_Format(PyExc_TypeError, "expected the frame of a generator");
  }
  const Ref<> continuation = find_continuation(*resume, code);
  const Ref<> function = continuation ? function_like(resume->function, continuation) : Ref<>();
  if (!function) return nullptr;
  set_cargo(function, retain(frame));
  return call_continuation(function, code).release();
}

class Trampoline {
 public:
  Trampoline(const Caller& caller, Borrowed<> function)
      : caller_(caller),
        code_(retain(reinterpret_cast<PyCodeObject*>(PyFunction_GET_CODE(function.get())))) {}

  Ref<> run(Ref<Resume> resume) {
    while (true) {
      if (resume->has_unwound) return propagate(std::move(resume->thrown));
      Ref<> result = run_as_python(*resume.get());
      const Ref<OsrEntry> entry = std::move(resume->osr_entry);
      if (!entry || !result) return result;
      resume->call_out = nullptr;
      result = run_compiled(*resume.get(), *entry.get());
      if (!result) {
        resume->point = entry->point.as(Point::kOnward);
        if (PyErr_Occurred()) throw_pending(*resume.get());
      } else if (is_resume(result)) {
        resume = steal(reinterpret_cast<Resume*>(result.release()));
      } else {
        return result;
      }
    }
  }

  Ref<> run_once(Resume& resume) {
    Ref<> result = run_as_python(resume);
    const Ref<OsrEntry> entry = std::move(resume.osr_entry);
    if (!entry || !result) return result;
    resume.point = entry->point.as(Point::kPoll);
    return retain(resume.object());
  }

 private:
  Ref<> run_compiled(const Resume& resume, const OsrEntry& entry) {
    PyObject* const* values = &PyTuple_GET_ITEM(resume.values.get(), 0);
    const auto count = static_cast<size_t>(entry.map.size());
    return run_continuation(caller_, resume.function, entry.key, {values, count});
  }

  Ref<> run_as_python(Resume& resume) {
    Ref<> continuation = find_continuation(resume, code_);
    if (!continuation) {
      throw_pending(resume);
      if (!(continuation = find_continuation(resume, code_))) return {};
    }
    if (!function_ || PyFunction_GET_CODE(function_.get()) != continuation.get()) {
      if (!(function_ = function_like(resume.function, continuation))) return {};
    }
    resume.caller = &caller_;
    set_cargo(function_, retain(resume.object()));
    if (resume.stopwatch) resume.stopwatch->start();
    Ref<> result = call_continuation(function_, code_);
    if (resume.stopwatch) resume.stopwatch->stop();
    set_cargo(function_, retain(Py_None));
    return result;
  }

  const Caller& caller_;
  // Held from the start: Python may give the function other code while it runs.
  const Ref<PyCodeObject> code_;
  Ref<> function_;  // Of the last continuation, which a loop will want again.
};

[[gnu::noinline]] Ref<> finish_timed(const Caller& caller, Ref<Resume> resume) {
  // A plain call has no OSR entry, so its Resume holds no values by the time that the call ends.
  const Ref<Resume> plain = resume->timed.is_plain ? resume : Ref<Resume>();
  const TimedCall timed = resume->timed;
  Ref<> result = finish(caller, std::move(resume));
  if (result) (plain ? plain->timed : timed).end();
  return result;
}

Ref<> run_trampoline(const Caller& caller, Ref<> resume) {
  Ref<Resume> frame = steal(reinterpret_cast<Resume*>(resume.release()));
  return frame->timed.entry ? finish_timed(caller, std::move(frame))
                            : finish(caller, std::move(frame));
}

template <bool kOnStack>
PyObject* frame_item(PyObject*, PyObject* arguments) {
  PyObject* frame;
  Py_ssize_t position;
  if (!PyArg_ParseTuple(arguments, "O!n", &PyFrame_Type, &frame, &position)) return nullptr;
  const std::optional<RunningFrame> running = RunningFrame::of(frame);
  if (running && kOnStack) position += running->stack_base();
  const Borrowed<> item = running ? running->get(position) : Borrowed<>();
  return retain(item ? item.get() : Py_None).release();
}

PyMethodDef functions[] = {
    {"stack_item", frame_item<true>, METH_VARARGS, "What a slot that is in use holds, or None."},
    {"local_item", frame_item<false>, METH_VARARGS, "What a local variable holds, or None."},
    {"set_continuation_builder", set_builder, METH_O, "Name what builds missing continuations."},
    {"make_generator", make_generator, METH_O, "A generator that goes on from a Resume."},
    {}};

}  // namespace

Ref<> finish(const Caller& caller, Ref<Resume> resume) {
  if (!check_stack()) return {};
  Trampoline trampoline(caller, resume->function);
  return trampoline.run(std::move(resume));
}

Ref<> run_until_osr_entry(const Caller& caller, Resume& resume) {
  return check_stack() ? Trampoline(caller, resume.function).run_once(resume) : Ref<>();
}

bool add_resume_types(Borrowed<> module) {
  if (!add_handover_types(module) || !add_call_outs(module)) return false;
  exit_handler = {NativeType<Resume>::get(), run_trampoline};
  return add_unbound(module) && add_portable_iterators(module) && add_timing(module) &&
         add_stopwatch(module) && PyModule_AddFunctions(module, functions) == 0;
}

}  // namespace guardjit
