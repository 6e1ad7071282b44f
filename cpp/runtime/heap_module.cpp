#include "runtime/heap_module.h"

#include "cpython/layouts/attributes.h"
#include "heap/items.h"
#include "heap/places.h"
#include "runtime/entry_points.h"

namespace py = pybind11;

namespace guardjit::runtime {
namespace {

py::object or_absent(Ref<> object) {
  PyErr_Clear();
  return py::reinterpret_borrow<py::object>(object ? object.get() : absent());
}

py::dict layout() {
  py::dict table;
  table["inline"] = kHasInlineAccess;
  table["immortals"] = kHasImmortals;
  table["tagged_ints"] = kHasTaggedInts;
  table["instance_dict"] = kDictOverInlineValues;
  table["size"] = offsetof(PyVarObject, ob_size);
  table["digit"] = sizeof(PyVarObject);
  table["list"] = offsetof(PyListObject, ob_item);
  table["tuple"] = offsetof(PyTupleObject, ob_item);
  table["array"] = offsetof(TypedArray, items);
  table["bytearray"] = offsetof(PyByteArrayObject, ob_start);
  static_assert(sizeof(digit) == 4);
  return table;
}

py::object describe_field(py::type type, py::str name) {
  const auto path = field_path(reinterpret_cast<PyTypeObject*>(type.ptr()), name.ptr());
  if (!kHasInlineAccess || !path) return py::none();
  return py::make_tuple(path->test, path->mask, path->is_indirect, path->offset,
                        reinterpret_cast<std::uintptr_t>(path->name_count),
                        path->name_count ? *path->name_count : 0);
}

// Runs a primitive for the reference back end. Its operands are words, and objects by address.
py::object run_primitive(std::uintptr_t function, bool gives_object, py::args operands) {
  std::array<Word, 6> words{};
  for (std::size_t i = 0; i < operands.size(); ++i) words.at(i) = operands[i].cast<Word>();
  const Word result =
      std::apply(reinterpret_cast<Word (*)(Word, Word, Word, Word, Word, Word)>(function), words);
  if (!gives_object) return py::int_(result);
  if (!result) return py::tuple();
  return py::make_tuple(py::reinterpret_steal<py::object>(reinterpret_cast<PyObject*>(result)));
}

// These two are `object.__new__` and `object.__setattr__`, without the cost of their wrappers.
PyObject* new_instance(PyObject*, PyObject* type) {
  const Ref<> nothing = steal(PyTuple_New(0));
  return PyBaseObject_Type.tp_new(reinterpret_cast<PyTypeObject*>(type), nothing.get(), nullptr);
}

PyObject* init_field(PyObject*, PyObject* const* arguments, Py_ssize_t) {
  if (PyObject_GenericSetAttr(arguments[0], arguments[1], arguments[2]) < 0) return nullptr;
  return retain(Py_None).release();
}

PyMethodDef functions[] = {
    {"new_instance", new_instance, METH_O, nullptr},
    {"init_field", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(init_field)),
     METH_FASTCALL, nullptr},
    {},
};

}  // namespace

void define_heap_functions(py::module_& module) {
  if (PyModule_AddFunctions(module.ptr(), functions) < 0) throw py::error_already_set();
  module.attr("LAYOUT") = layout();
  module.attr("ABSENT") = py::handle(absent());
  module.def("field_path", describe_field);
  module.def("run_primitive", run_primitive);
  module.def("read_field", [](py::handle owner, py::str name) {
    return or_absent(read_field(owner.ptr(), name.ptr()));
  });
  module.def("field_names",
             [](py::handle owner) { return or_absent(attribute_names(owner.ptr())); });
  module.def("place_iterator",
             [](py::object iterator, py::handle container, Word version, Word cursor, Word taken) {
               place_iterator(iterator.ptr(), container.ptr(), version, cursor, taken);
               return iterator;
             });
}

}  // namespace guardjit::runtime
