#include "cache/dispatcher.h"

#include <structmember.h>

#include "cache/arguments.h"
#include "cache/extra_state.h"
#include "cache/hit_path.h"
#include "cache/hook_entry.h"
#include "cpython/code_objects.h"

namespace guardjit {
namespace {

// For a function whose __code__ has been replaced.
[[gnu::noinline]] Ref<> run_replaced_code(ThreadContext& context, const Caller& caller,
                                          const Inputs& inputs, Borrowed<PyCodeObject> code) {
  const ExtraState* state = ExtraState::find(code);
  const Ref<EntryList> entry_list =
      state ? state->entry_list(caller.client->tag) : Ref<EntryList>();
  return run_call(context, caller, {inputs, code, entry_list});
}

[[gnu::always_inline]] inline Ref<> run_bound(ThreadContext& context, const Dispatcher& self,
                                              Borrowed<PyCodeObject> code,
                                              std::span<PyObject* const> arguments) {
  const Caller caller{self.client(), self.stats()};
  const Inputs inputs{self.function().object(), arguments};
  if (!self.initial_list()->serves(code)) return run_replaced_code(context, caller, inputs, code);
  return run_call(context, caller, {inputs, code, self.initial_list()});
}

// Counts the call, if the one entry runs the original whatever the arguments are.
bool hits_without_arguments(const Dispatcher& self, Borrowed<PyCodeObject> code) {
  const Ref<Table> table = self.initial_list()->table();
  if (!table || !table->direct_entry() || !table->direct_steps().empty()) return false;
  Entry& entry = *table->direct_entry().get();
  if (entry.pending() || entry.callable()) return false;
  if (!entry.valid() || !self.initial_list()->serves(code)) return false;
  entry.hits().add();
  self.stats()->hits.add();
  self.stats()->fallbacks.add();
  return true;
}

[[gnu::noinline]] Ref<> bind_and_run(ThreadContext& context, const Dispatcher& self,
                                     Borrowed<PyCodeObject> code, const Passed& passed) {
  const size_t bytes = parameter_count(code) * sizeof(PyObject*);
  RefStack bound(static_cast<PyObject**>(__builtin_alloca(bytes)));
  if (!bind_arguments(self.function(), code, passed, bound)) return {};
  return run_bound(context, self, code, bound.view());
}

PyObject* vectorcall(PyObject* callable, PyObject* const* values, size_t count,
                     PyObject* keywords) {
  ThreadContext& context = this_thread_context();
  if (!check_stack(context.stack)) return nullptr;
  const Dispatcher& self = *reinterpret_cast<Dispatcher*>(callable);
  const Client& client = *self.client().get();
  const Ref<PyCodeObject> code =
      retain(reinterpret_cast<PyCodeObject*>(self.function()->func_code));
  if (must_run_plain(context, client, code)) {
    self.stats()->fallbacks.add();
    self.stats()->traced.add(!is_disabled(context));
    return call_exempt(context, self.function().object(), values, count, keywords).release();
  }
  if (self.stats()->fallbacks.get() == 0 || !hits_without_arguments(self, code)) {
    const Passed passed{values, static_cast<size_t>(PyVectorcall_NARGS(count)), keywords};
    PyObject* ordered[12];
    const bool as_passed = is_bound_already(code, passed);
    Ref<> result =
        as_passed || reorder_arguments(code, passed, ordered)
            ? run_bound(context, self, code, {as_passed ? values : ordered, parameter_count(code)})
            : bind_and_run(context, self, code, passed);
    if (result || PyErr_Occurred()) return result.release();
  }
  const NestedScope nested(context, client);
  return call_exempt(context, self.function().object(), values, count, keywords).release();
}

PyObject* bind_to_instance(PyObject* self, PyObject* instance, PyObject*) {
  if (instance == nullptr || instance == Py_None) return retain(self).release();
  return PyMethod_New(self, instance);
}

PyObject* get_function(PyObject* self, void*) {
  return retain(reinterpret_cast<Dispatcher*>(self)->function().object()).release();
}

// The function, if calling it is the same as calling the dispatcher; None otherwise.
PyObject* get_inlinable(PyObject* self, void*) {
  const bool transparent = reinterpret_cast<Dispatcher*>(self)->client()->transparent;
  return transparent ? get_function(self, nullptr) : retain(Py_None).release();
}

// An attribute that can change, and that calls must see the change of, is the function's own.
PyGetSetDef forwarded(const char* name) {
  getter get = [](PyObject* self, void* attribute) {
    const Borrowed<PyFunctionObject> function = reinterpret_cast<Dispatcher*>(self)->function();
    return PyObject_GetAttrString(function.object(), static_cast<char*>(attribute));
  };
  setter set = [](PyObject* self, PyObject* value, void* attribute) {
    const Borrowed<PyFunctionObject> function = reinterpret_cast<Dispatcher*>(self)->function();
    return PyObject_SetAttrString(function.object(), static_cast<char*>(attribute), value);
  };
  return {name, get, set, nullptr, const_cast<char*>(name)};
}

// `fields` is the first member after the header.
constexpr Py_ssize_t offset_of(size_t field) {
  return static_cast<Py_ssize_t>(sizeof(NativeObject) + field);
}

}  // namespace

bool Dispatcher::define_type() {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offset_of(offsetof(Fields, vectorcall)), READONLY, {}},
      {"__dictoffset__", T_PYSSIZET, offset_of(offsetof(Fields, dict)), READONLY, {}},
      {"__weaklistoffset__",
       T_PYSSIZET,
       offset_of(offsetof(Fields, weak_references)),
       READONLY,
       {}},
      {}};
  static PyGetSetDef properties[] = {
      {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict, nullptr, nullptr},
      forwarded("__annotations__"),
      forwarded("__builtins__"),
      forwarded("__closure__"),
      forwarded("__code__"),
      forwarded("__defaults__"),
      forwarded("__globals__"),
      forwarded("__kwdefaults__"),
      {"_function", get_function, nullptr, nullptr, nullptr},
      {"_inlinable", get_inlinable, nullptr, nullptr, nullptr},
      {}};
  return NativeType<Dispatcher>::define(
      "guardjit._cache.Dispatcher", Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR,
      {{Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
       {Py_tp_descr_get, reinterpret_cast<void*>(bind_to_instance)},
       {Py_tp_members, members},
       {Py_tp_getset, properties}});
}

Ref<Dispatcher> Dispatcher::make(Ref<PyFunctionObject> function, Ref<Client> client,
                                 Ref<EntryList> initial_list) {
  Ref<Dispatcher> self = NativeType<Dispatcher>::make();
  if (!self || !(self->stats_ = NativeType<CallStats>::make())) return {};
  self->fields.vectorcall = vectorcall;
  self->function_ = std::move(function);
  self->client_ = std::move(client);
  self->initial_list_ = std::move(initial_list);
  return self;
}

Dispatcher::~Dispatcher() {
  PyObject_ClearWeakRefs(object());
  clear();
}

}  // namespace guardjit
