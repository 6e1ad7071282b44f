#include "resume/stopwatch.h"

#include "resume/constructor.h"
#include "resume/handover.h"

namespace guardjit {
namespace {

Ref<Stopwatch> construct(Arguments arguments) {
  return arguments.empty() ? NativeType<Stopwatch>::make() : refuse<Stopwatch>("Stopwatch()");
}

PyObject* read(PyObject* self, PyObject*) {
  const auto [total, lap] = reinterpret_cast<Stopwatch*>(self)->read();
  return Py_BuildValue("LL", static_cast<long long>(total), static_cast<long long>(lap));
}

PyObject* time_resume(PyObject* self, PyObject* resume) {
  if (!is_resume(resume)) return PyErr_Format(PyExc_TypeError, "expected a Resume");
  reinterpret_cast<Resume*>(resume)->stopwatch = retain(reinterpret_cast<Stopwatch*>(self));
  return retain(resume).release();
}

PyMethodDef methods[] = {
    {"read", read, METH_NOARGS, "Nanoseconds in all, and in the present lap or -1."},
    {"time", time_resume, METH_O, "Run while this Resume's frame does; give the Resume."},
    {}};

}  // namespace

bool add_stopwatch(Borrowed<> module) {
  return NativeType<Stopwatch>::define("guardjit._cache.Stopwatch", Py_TPFLAGS_IMMUTABLETYPE,
                                       {{Py_tp_methods, methods}}) &&
         add_constructible<Stopwatch, construct>(module);
}

}  // namespace guardjit
