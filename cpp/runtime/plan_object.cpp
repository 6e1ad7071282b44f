#include "runtime/plan_object.h"

#include <structmember.h>

#include "runtime/activation.h"

namespace guardjit::runtime {
namespace {

struct PlanObject {
  PyObject_HEAD vectorcallfunc vectorcall;
  struct Contents {
    std::unique_ptr<Plan> plan;
    Ref<> details;
  }* contents;
};

PyTypeObject* plan_type;
PyTypeObject* memory_type;
std::atomic<int> substituting_threads{0};
thread_local PyObject* substitute;

PlanObject::Contents& contents_of(PyObject* self) {
  return *reinterpret_cast<PlanObject*>(self)->contents;
}

PyObject* call_plan(PyObject* self, PyObject* const* arguments, std::size_t count,
                    PyObject* names) {
  Ref<> stand_in;
  if (substituting_threads.load(std::memory_order_relaxed) && substitute) {
    if (!(stand_in = steal(PyObject_CallOneArg(substitute, self)))) return nullptr;
    if (Py_IS_TYPE(stand_in.get(), plan_type)) self = stand_in.get();
  }
  Plan& plan = *contents_of(self).plan;
  if (names || static_cast<std::size_t>(PyVectorcall_NARGS(count)) < plan.argument_count) {
    return PyErr_Format(PyExc_TypeError, "the plan takes %zu arguments", plan.argument_count);
  }
  return Activation(plan, {arguments, static_cast<std::size_t>(PyVectorcall_NARGS(count))})
      .execute();
}

void destroy(PyObject* self) {
  const Ref<PyTypeObject> type = steal(Py_TYPE(self));
  delete &contents_of(self);
  type->tp_free(self);
}

PyObject* get_attribute(PyObject* self, PyObject* name) {
  PyObject* found = PyObject_GenericGetAttr(self, name);
  if (found || !PyErr_ExceptionMatches(PyExc_AttributeError)) return found;
  PyErr_Clear();
  return PyObject_GetAttr(contents_of(self).details.get(), name);
}

PyObject* get_memory(PyObject* self, void*) {
  const Plan& plan = *contents_of(self).plan;
  return PyObject_CallFunction(reinterpret_cast<PyObject*>(memory_type), "((nn))",
                               plan.arena_bytes.load(), plan.unplanned_bytes.load());
}

PyObject* get_usage(PyObject* self, void*) {
  const Plan& plan = *contents_of(self).plan;
  const long long nanoseconds = plan.nanoseconds, runs = plan.runs;
  return Py_BuildValue("LL", nanoseconds, runs);
}

// These two must be called before the plan is shared.

PyObject* watch_exits(PyObject* self, PyObject* arguments) {
  Plan& plan = *contents_of(self).plan;
  if (!PyArg_ParseTuple(arguments, "II", &plan.hot_failures, &plan.hot_one_in)) return nullptr;
  return retain(Py_None).release();
}

PyObject* review_after(PyObject* self, PyObject* arguments) {
  Plan& plan = *contents_of(self).plan;
  long long nanoseconds;
  PyObject* on_review;
  if (!PyArg_ParseTuple(arguments, "LO", &nanoseconds, &on_review)) return nullptr;
  plan.on_review = retain(on_review);
  plan.review_at = nanoseconds;
  return retain(Py_None).release();
}

}  // namespace

Ref<> make_plan_type() {
  static PyStructSequence_Field fields[] = {
      {"arena_bytes", "what the temporaries of the last call took"},
      {"unplanned_bytes", "what they would have taken without sharing"},
      {}};
  static PyStructSequence_Desc memory = {"guardjit.Memory", nullptr, fields, 2};
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(PlanObject, vectorcall), READONLY, nullptr},
      {}};
  static PyGetSetDef getters[] = {{"memory", get_memory, nullptr, nullptr, nullptr},
                                  {"usage", get_usage, nullptr, nullptr, nullptr},
                                  {}};
  static PyMethodDef methods[] = {
      {"watch_exits", watch_exits, METH_VARARGS, "Say when a check that fails is hot."},
      {"review_after", review_after, METH_VARARGS, "Call back once it has run for so long."},
      {}};
  static PyType_Slot slots[] = {{Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
                                {Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                                {Py_tp_getattro, reinterpret_cast<void*>(get_attribute)},
                                {Py_tp_members, members},
                                {Py_tp_getset, getters},
                                {Py_tp_methods, methods},
                                {}};
  static PyType_Spec spec = {"guardjit._runtime.Plan", sizeof(PlanObject), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL |
                                 Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                             slots};
  if (!(memory_type = PyStructSequence_NewType(&memory))) return {};
  plan_type = reinterpret_cast<PyTypeObject*>(PyType_FromSpec(&spec));
  return retain(reinterpret_cast<PyObject*>(plan_type));
}

Ref<> wrap_plan(std::unique_ptr<Plan> plan, Ref<> details) {
  auto contents = std::make_unique<PlanObject::Contents>();
  *contents = {std::move(plan), std::move(details)};
  PlanObject* made = PyObject_New(PlanObject, plan_type);
  if (!made) return {};
  made->vectorcall = call_plan;
  made->contents = contents.release();
  return steal(reinterpret_cast<PyObject*>(made));
}

void substitute_plans(Ref<> replacement) {
  substituting_threads.fetch_add(bool(replacement) - bool(substitute));
  steal(std::exchange(substitute, replacement.release())).reset();
}

}  // namespace guardjit::runtime
