#include "arrays/float_errors.h"

#include <atomic>

#include "ownership/ref.h"

namespace guardjit::runtime {
namespace {

struct Condition {
  const char* name;
  int flag;
  int numpy_flag;
};

constexpr Condition kNamed[] = {{"divide", FE_DIVBYZERO, NPY_FPE_DIVIDEBYZERO},
                                {"over", FE_OVERFLOW, NPY_FPE_OVERFLOW},
                                {"under", FE_UNDERFLOW, NPY_FPE_UNDERFLOW},
                                {"invalid", FE_INVALID, NPY_FPE_INVALID}};

// Never destroyed, since that would be after the interpreter has gone.
struct State {
  Ref<> geterr;  // If possible the C function behind it, in which no signal handler can run.
  Ref<> errstate_variable;  // Holds an immutable object. Null if NumPy has moved it.
  Ref<> warnings_globals;
  Ref<> warnings_variable;  // Null unless filters can be local to a context.
  Ref<> filters_name;

  std::atomic_flag busy;  // Guards the next two. A thread that finds it set does without them.
  Ref<> last_errstate;
  ErrorMode last_mode;
}* state;

bool is(PyObject* text, const char* expected) {
  return PyUnicode_Check(text) && PyUnicode_CompareWithASCIIString(text, expected) == 0;
}

Ref<> value_of(const Ref<>& variable) {
  PyObject* value = nullptr;
  if (variable && PyContextVar_Get(variable.get(), nullptr, &value) < 0) PyErr_Clear();
  return steal(value);
}

Ref<> optional_attribute(const char* module_name, const char* name) {
  Ref<> module = steal(PyImport_ImportModule(module_name));
  Ref<> found = module ? steal(PyObject_GetAttrString(module.get(), name)) : Ref<>();
  if (!found) PyErr_Clear();
  return found;
}

ErrorMode ask_numpy() {
  Ref<> actions = steal(PyObject_CallNoArgs(state->geterr.get()));
  if (!actions || !PyDict_Check(actions.get())) {
    PyErr_Clear();
    return {};
  }
  ErrorMode mode{0, true};
  mode.may_hold_callback = PyDict_GetItemString(actions.get(), "call") != Py_None;
  for (const Condition& condition : kNamed) {
    PyObject* action = PyDict_GetItemString(actions.get(), condition.name);
    if (action && is(action, "ignore")) continue;
    mode.watched |= condition.flag;
    mode.calls_back |= action && (is(action, "call") || is(action, "log"));
    mode.lenient &= action && is(action, "warn") && condition.flag != FE_UNDERFLOW;
  }
  return mode;
}

ErrorMode errstate_mode() {
  Ref<> errstate = value_of(state->errstate_variable);
  if (!errstate) return ask_numpy();
  if (!state->busy.test_and_set(std::memory_order_acquire)) {
    const bool same = state->last_errstate.get() == errstate.get();
    const ErrorMode mode = state->last_mode;
    state->busy.clear(std::memory_order_release);
    if (same) return mode;
  }
  const ErrorMode mode = ask_numpy();
  // The user's callback must not be kept alive.
  if (!mode.may_hold_callback && !state->busy.test_and_set(std::memory_order_acquire)) {
    std::swap(state->last_errstate, errstate);
    state->last_mode = mode;
    state->busy.clear(std::memory_order_release);
  }
  return mode;
}

Ref<> warning_filters() {
  if (Ref<> context = value_of(state->warnings_variable)) {
    Ref<> filters = steal(PyObject_GetAttrString(context.get(), "_filters"));
    if (filters.get() != Py_None) return filters;
  }
  return steal(PyObject_GetItem(state->warnings_globals.get(), state->filters_name.get()));
}

bool warnings_may_raise() {
  Ref<> filters = warning_filters();
  if (!filters || !PyList_CheckExact(filters.get())) {
    PyErr_Clear();
    return true;
  }
  auto* category = reinterpret_cast<PyTypeObject*>(PyExc_RuntimeWarning);
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(filters.get()); ++i) {
    Ref<> filter = steal(PySequence_ITEM(filters.get(), i));
    if (!filter || !PyTuple_Check(filter.get()) || PyTuple_GET_SIZE(filter.get()) != 5) {
      PyErr_Clear();
      return true;
    }
    const auto field = [&](int index) { return PyTuple_GET_ITEM(filter.get(), index); };
    if (PyType_Check(field(2)) &&
        !PyType_IsSubtype(category, reinterpret_cast<PyTypeObject*>(field(2)))) {
      continue;
    }
    if (is(field(0), "error")) return true;
    if (field(1) == Py_None && field(3) == Py_None && PyObject_Not(field(4)) == 1) return false;
  }
  return false;
}

}  // namespace

ErrorMode error_mode() {
  ErrorMode mode = errstate_mode();
  if (mode.lenient && mode.watched && warnings_may_raise()) mode.lenient = false;
  return mode;
}

bool has_error_callback() { return errstate_mode().calls_back; }

int numpy_flags(int flags) {
  int translated = 0;
  for (const Condition& condition : kNamed) {
    if (flags & condition.flag) translated |= condition.numpy_flag;
  }
  return translated;
}

bool prepare_error_mode() {
  state = new State;
  Ref<> warnings = steal(PyImport_ImportModule("warnings"));
  if (!warnings) return false;
  state->warnings_globals = retain(PyModule_GetDict(warnings.get()));
  state->warnings_variable = optional_attribute("warnings", "_warnings_context");
  state->errstate_variable = optional_attribute("numpy._core.umath", "_extobj_contextvar");
  state->filters_name = steal(PyUnicode_InternFromString("filters"));
  state->geterr = optional_attribute("numpy._core.umath", "_get_extobj_dict");
  if (!state->geterr) state->geterr = optional_attribute("numpy", "geterr");
  return state->geterr && state->filters_name;
}

}  // namespace guardjit::runtime
