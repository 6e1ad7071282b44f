// guardjit._runtime: builds plans, and tells the code generator where things are.
#define GUARDJIT_IMPORTS_NUMPY
#include <dlfcn.h>
#include <pybind11/pybind11.h>

#include <algorithm>
#include <span>
#include <vector>

#include "arrays/float_errors.h"
#include "arrays/memo.h"
#include "arrays/thread_pool.h"
#include "cpython/stack.h"
#include "random/numpy_library.h"
#include "runtime/entry_points.h"
#include "runtime/heap_module.h"
#include "runtime/library_routines.h"
#include "runtime/plan_object.h"
#include "runtime/wavefront.h"

namespace py = pybind11;

namespace guardjit::runtime {
namespace {

template <typename T>
std::uintptr_t address(T* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

py::object checked(Ref<> object) {
  if (!object) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(object.release());
}

PyArray_Descr* as_dtype(py::handle dtype) {
  if (!PyArray_DescrCheck(dtype.ptr())) throw py::type_error("expected a dtype");
  return reinterpret_cast<PyArray_Descr*>(dtype.ptr());
}

SpillSite read_site(py::handle description) {
  SpillSite site{{},
                 {},
                 description.attr("result").cast<std::size_t>(),
                 description.attr("owned").cast<std::size_t>()};
  for (py::handle item : description.attr("boxes")) {
    const auto box = item.cast<py::tuple>();
    site.boxes.push_back({static_cast<Box::Kind>(box[0].cast<int>()),
                          retain(box[1].is_none() ? nullptr : as_dtype(box[1])),
                          box[2].cast<std::size_t>()});
  }
  for (py::handle item : description.attr("steps")) {
    const auto fields = item.cast<py::tuple>();
    Step step{static_cast<Step::Kind>(fields[0].cast<int>()), {}, retain(fields[2].ptr())};
    for (py::handle operand : fields[1]) step.operands.push_back(operand.cast<std::uint32_t>());
    site.steps.push_back(std::move(step));
  }
  return site;
}

py::object make_plan(std::uintptr_t entry, py::object code, py::object tables,
                     py::object on_hot_exit, py::object details) {
  auto plan = std::make_unique<Plan>();
  plan->entry = reinterpret_cast<Plan::Entry>(entry);
  plan->code = retain(code.ptr());
  plan->argument_count = tables.attr("argument_count").cast<std::size_t>();
  plan->slot_count = tables.attr("slot_count").cast<std::size_t>();
  plan->reads_flags = tables.attr("reads_flags").cast<bool>();
  plan->checks_flags = tables.attr("checks_flags").cast<bool>();
  plan->warn = retain(py::object(tables.attr("warn")).ptr());
  plan->function = tables.attr("function").cast<std::ptrdiff_t>();
  plan->restart = tables.attr("restart").cast<std::ptrdiff_t>();
  for (py::handle site : tables.attr("sites")) plan->sites.push_back(read_site(site));
  plan->place_count = py::len(tables.attr("places"));
  plan->keys = retain(py::object(tables.attr("keys")).ptr());
  plan->recheck = tables.attr("recheck").cast<std::ptrdiff_t>();
  plan->do_nothing = retain(py::object(tables.attr("do_nothing")).ptr());
  plan->failures = decltype(plan->failures)(py::len(tables.attr("checks")));
  plan->on_hot_exit = retain(on_hot_exit.ptr());
  return checked(wrap_plan(std::move(plan), retain(details.ptr())));
}

const PyUFuncObject* as_ufunc(py::handle object) {
  if (!PyObject_TypeCheck(object.ptr(), &PyUFunc_Type)) throw py::type_error("expected a ufunc");
  return reinterpret_cast<PyUFuncObject*>(object.ptr());
}

std::span<const PyUFuncGenericFunction> loops_of(py::handle object) {
  const PyUFuncObject* ufunc = as_ufunc(object);
  return {ufunc->functions, ufunc->functions ? static_cast<std::size_t>(ufunc->ntypes) : 0};
}

// The address of a ufunc's table of inner loops, and its present contents.
py::tuple loop_table(py::handle ufunc) {
  const auto loops = loops_of(ufunc);
  return py::make_tuple(address(loops.data()),
                        py::bytes(reinterpret_cast<const char*>(loops.data()), loops.size_bytes()));
}

const void* library_at(std::uintptr_t place) {
  Dl_info found;
  return dladdr(reinterpret_cast<void*>(place), &found) ? found.dli_fbase : nullptr;
}

// Whether every inner loop lies in the library that defines the type of ufuncs.
bool has_numpys_loops(py::handle ufunc) {
  static const void* const numpy = library_at(address(&PyUFunc_Type));
  std::uintptr_t lowest = UINTPTR_MAX, highest = 0;
  for (const PyUFuncGenericFunction loop : loops_of(ufunc)) {
    if (loop) lowest = std::min(lowest, address(loop));
    highest = std::max(highest, address(loop));
  }
  return !highest || (library_at(lowest) == numpy && library_at(highest) == numpy);
}

py::tuple inner_loop(py::handle object, int index) {
  const PyUFuncObject* ufunc = as_ufunc(object);
  if (index < 0 || index >= ufunc->ntypes || !ufunc->functions || !ufunc->functions[index]) {
    throw py::index_error("the ufunc has no such inner loop");
  }
  return py::make_tuple(address(ufunc->functions[index]),
                        address(ufunc->data ? ufunc->data[index] : nullptr));
}

// For probes: fills `results` from a generator that nothing else uses. Parameters are in bytes.
bool draw(std::string_view name, py::handle generator, py::list parameters, py::buffer results) {
  const random::Distribution* distribution = random::find_distribution(name);
  if (!distribution || !has_known_layout(distribution->family, generator.ptr())) return false;
  if (parameters.size() > random::kMostParameters) throw py::value_error("too many parameters");
  random::Batch batch;
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    const std::string_view bytes = parameters[k].cast<py::bytes>();
    batch.parameters[k] = {reinterpret_cast<const random::Number*>(bytes.data()), bytes.size() / 8};
  }
  const py::buffer_info memory = results.request(/*writable=*/true);
  batch.results = {static_cast<random::Number*>(memory.ptr),
                   static_cast<std::size_t>(memory.size * memory.itemsize / 8)};
  return distribution->many(generator.ptr(), batch);
}

// For probes: the last array takes the result.
bool run_library_routine(std::string_view name, std::uintptr_t function, std::uintptr_t data,
                         py::list arrays) {
  std::vector<Word> layouts;
  for (py::handle item : arrays) {
    if (!PyArray_CheckExact(item.ptr())) throw py::type_error("expected an array");
    PyArrayObject* array = as_array(item.ptr());
    const int rank = PyArray_NDIM(array);
    layouts.insert(layouts.end(), {Word(PyArray_DATA(array)), PyArray_ITEMSIZE(array), rank});
    layouts.insert(layouts.end(), PyArray_DIMS(array), PyArray_DIMS(array) + rank);
    layouts.insert(layouts.end(), PyArray_STRIDES(array), PyArray_STRIDES(array) + rank);
  }
  const LibraryRoutine routine = find_library_routine(name);
  const Callee callee{reinterpret_cast<void*>(function), reinterpret_cast<void*>(data)};
  return routine && routine(callee, layouts.data(), py::len(arrays) - 1);
}

std::uintptr_t sort_function(py::handle dtype, bool gives_indices, bool is_stable) {
  const PyArray_ArrFuncs* functions = PyDataType_GetArrFuncs(as_dtype(dtype));
  const int kind = is_stable ? 2 : 0;  // The places in the tables, which NPY_SORTKIND once named.
  return gives_indices ? address(functions->argsort[kind]) : address(functions->sort[kind]);
}

py::dict symbols() {
  py::dict table;
  for (const EntryPoint& point : entry_points()) table[point.name] = address(point.address);
  for (const EntryPoint& point : primitives()) table[point.name] = address(point.address);
  return table;
}

// Where machine code finds the fields of objects.
py::dict offsets() {
  py::dict table;
  table["type"] = offsetof(PyObject, ob_type);
  table["data"] = offsetof(PyArrayObject_fields, data);
  table["shape"] = offsetof(PyArrayObject_fields, dimensions);
  table["strides"] = offsetof(PyArrayObject_fields, strides);
  table["flags"] = offsetof(PyArrayObject_fields, flags);
  table["is_buffered"] = offsetof(Place, is_buffered);
  table["waiting_site"] = offsetof(Place, waiting_site);
  table["words"] = offsetof(Place, words);
  table["next_place"] = sizeof(Place);
  table["number"] = offsetof(PyFloatObject, ob_fval);
  static_assert(offsetof(PyFloatObject, ob_fval) == offsetof(PyComplexObject, cval));
  static_assert(offsetof(PyFloatObject, ob_fval) == offsetof(PyBoolScalarObject, obval));
  static_assert(offsetof(PyFloatObject, ob_fval) == offsetof(PyCDoubleScalarObject, obval));
  return table;
}

py::dict live_objects() {
  py::dict counts;
  counts["Plan"] = Tally<Plan>::live.load();
  counts["Arena"] = Tally<Arena>::live.load();
  counts["Storage"] = Tally<Storage>::live.load();
  return counts;
}

// A guard calls this on every lookup, so it does without pybind11.
PyMethodDef errors_are_lenient = {
    "errors_are_lenient",
    [](PyObject*, PyObject*) { return PyBool_FromLong(error_mode().lenient); }, METH_O,
    "Whether floating-point conditions are, for now, at most warned of."};

}  // namespace
}  // namespace guardjit::runtime

PYBIND11_MODULE(_runtime, module, py::mod_gil_not_used()) {
  using namespace guardjit;
  using namespace guardjit::runtime;
  if (PyArray_ImportNumPyAPI() < 0 || PyUFunc_ImportUFuncAPI() < 0 || !prepare_error_mode()) {
    throw py::error_already_set();
  }
  module.attr("Plan") = checked(make_plan_type());
  if (!NativeType<Memo>::define("guardjit._runtime.Memo")) throw py::error_already_set();
  module.attr("SYMBOLS") = symbols();
  module.attr("OFFSETS") = offsets();
  module.attr("REBUILT_FRAME_BYTES") = kRebuiltFrameBytes;
  module.attr("errors_are_lenient") = checked(steal(PyCFunction_New(&errors_are_lenient, nullptr)));
  define_heap_functions(module);
  module.def("make_plan", make_plan);
  module.def("inner_loop", inner_loop);
  module.def("loop_table", loop_table);
  module.def("has_numpys_loops", has_numpys_loops);
  module.def("dot_function", [](py::handle dtype) {
    return address(PyDataType_GetArrFuncs(as_dtype(dtype))->dotfunc);
  });
  module.def("search_function", [](py::handle dtype, bool largest) {
    const PyArray_ArrFuncs* functions = PyDataType_GetArrFuncs(as_dtype(dtype));
    return address(largest ? functions->argmax : functions->argmin);
  });
  module.def("sort_function", sort_function);
  module.def("library_routine",
             [](std::string_view name) { return address(find_library_routine(name)); });
  module.def("run_library_routine", run_library_routine);
  module.def("load_distributions", guardjit::random::load_numpy);
  module.def("distribution", [](std::string_view name) {
    return address(guardjit::random::find_distribution(name));
  });
  module.def("draw", draw);
  module.def("substitute_plans", [](py::handle substitute) {
    substitute_plans(retain(substitute.is_none() ? nullptr : substitute.ptr()));
  });
  module.def("limit_threads", [](int count, std::uintptr_t current_limit) {
    limit_threads(count, reinterpret_cast<ThreadCount>(current_limit));
  });
  module.def("has_threads", [] { return most_threads() > 1; });
  module.def("parallel_launches", parallel_launches);
  module.def("interleaved_chains", interleaved_chains);
  module.def("idle_bytes", ArenaPool::idle_bytes);
  module.def("live_objects", live_objects);
}
