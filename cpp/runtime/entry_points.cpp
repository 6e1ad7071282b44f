// Every argument and result here is a word or a pointer, so machine code needs no other types.
#include "runtime/entry_points.h"

#include <cstring>

#include "arrays/memo.h"
#include "arrays/routines.h"
#include "cpython/stack.h"
#include "runtime/aliasing.h"
#include "runtime/draws.h"
#include "runtime/launch.h"
#include "runtime/library_routines.h"
#include "runtime/numpy_loops.h"
#include "runtime/shared_loops.h"

namespace guardjit::runtime {
namespace {

char* acquire(Activation* activation, Word slot, const Word* layout, Word zeroed) {
  return activation->acquire(slot, Strided(layout).bytes(), zeroed);
}

char* acquire_zeros_for_chain(Activation* activation, Word slot, const Word* layout,
                              Word cache_bytes) {
  return activation->acquire_zeros_for_chain(slot, Strided(layout).bytes(), cache_bytes);
}

PyObject* new_array(Activation* activation, PyArray_Descr* dtype, const Word* layout, Word zeroed) {
  return activation->new_array(dtype, Strided(layout), zeroed);
}

void retain_handle(Activation* activation, Word handle) {
  activation->need_gil();
  static_cast<void>(retain(Handle(handle).object()).release());
}

void release_handle(Activation* activation, Word handle, Word recycle) {
  activation->release(Handle(handle), recycle);
}

PyObject* call(Activation* activation, Word site, const Word* spill, CallKind kind, Word writes) {
  return activation->call(activation->site(site), spill, kind, writes);
}

PyObject* call_out(Activation* activation, Word site, const Word* spill, Word is_watched) {
  return activation->call_out(activation->site(site), spill, is_watched);
}

Word store(Activation* activation, Word place, PlaceKind kind, PyObject* owner, PyObject* key,
           Word site, const Word* spill, StoreMode mode) {
  return activation->store(place, kind, owner, key, activation->site(site), spill, mode);
}

Word revalidate(Activation* activation) { return activation->revalidate(); }

void need_gil(Activation* activation) { activation->need_gil(); }

PyObject* build(Activation* activation, Word site, const Word* spill) {
  return activation->build(activation->site(site), spill);
}

void note_miss(Activation* activation, PyObject* item) {
  activation->need_gil();
  activation->note_miss(item);
}

PyObject* leave(Activation* activation, Word site, const Word* spill, Word check) {
  return activation->leave(activation->site(site), spill, check);
}

// What a callee that has left hands to its caller: its frames, or else the error in making them.
PyObject* pass_up(PyObject* frames) {
  if (frames) return frames;
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  const Ref<> owned[] = {steal(type), steal(traceback)};
  return value;
}

PyObject* out_of_memory(Activation* activation, const Word* owned, Word count) {
  return activation->out_of_memory(owned, count);
}

Word poll(Activation* activation, Word needs_no_gil) {
  return activation->must_exit_at_loop_header(needs_no_gil);
}

Word has_flags(Activation* activation) { return activation->has_watched_flags(); }

Word is_array(PyObject* object, Word type_number, Word rank, Word flags) {
  if (!PyArray_CheckExact(object)) return false;
  PyArrayObject* array = as_array(object);
  return PyArray_TYPE(array) == type_number && PyArray_NDIM(array) == rank &&
         PyArray_CHKFLAGS(array, flags | NPY_ARRAY_ALIGNED) && PyArray_ISNOTSWAPPED(array) &&
         !PyDataType_METADATA(PyArray_DESCR(array));
}

Word is_int64(Activation* activation, PyObject* object) {
  activation->need_gil();
  int overflow = !PyLong_CheckExact(object);
  if (!overflow) PyLong_AsLongLongAndOverflow(object, &overflow);
  return !overflow;
}

Word unbox_int(Activation* activation, PyObject* object) {
  activation->need_gil();
  return PyLong_AsLongLong(object);
}

// Strings and bytes never change, so these two need no GIL.
Word length(PyObject* string) {
  return PyBytes_CheckExact(string) ? PyBytes_GET_SIZE(string) : PyUnicode_GET_LENGTH(string);
}

Word character(PyObject* string, Word index) {
  if (index < 0 || index >= length(string)) return 0;
  if (PyBytes_CheckExact(string)) return static_cast<uint8_t>(PyBytes_AS_STRING(string)[index]);
  return PyUnicode_READ_CHAR(string, index);
}

Word are_disjoint(const Word* accesses) {
  const Access first(accesses), second(first.end());
  return !may_overlap(first.layout(), second.layout()) && !may_be_mapped_twice(first, second);
}

Word launch_kernel(Activation* activation, Kernel kernel, Word* arguments, Word count, Word grain,
                   Word work, const Word* accesses, Word may_poll, const Word* footprint) {
  if (may_poll && work >= kWorthDroppingGil && activation->must_exit_before_long_work())
    return false;
  const Launch job{kernel, arguments, count, grain, work};
  if (accesses) return launch_with_hazards(*activation, job, accesses, footprint);
  launch(*activation, job, footprint);
  return true;
}

void finish_chain(Activation* activation) { activation->finish_chain(); }

Word matmul(Activation* activation, PyUFuncGenericFunction loop, void* data, const Word* operands,
            Word may_poll) {
  return multiply_matrices(*activation, loop, data, operands, may_poll);
}

template <void (*kRoutine)(const Word*)>
void routine(Activation* activation, const Word* layouts, Word work) {
  if (work >= kWorthDroppingGil) activation->drop_gil();
  kRoutine(layouts);
}

Word library_routine(Activation* activation, LibraryRoutine run, void* function, void* data,
                     const Word* layouts, Word count, Word work, Memo* memo) {
  if (memo && memo->has_result({layouts, count})) return memo->copy_bytes({layouts, count}), true;
  if (work >= kWorthDroppingGil) activation->drop_gil();
  const bool is_done = run({function, data}, layouts, count);
  if (activation->has_stray_error()) {
    activation->need_gil();
    PyErr_Clear();  // Python will meet it again.
    return false;
  }
  if (is_done && memo) memo->keep_bytes({layouts, count});
  return is_done;
}

PyObject* new_memo(Activation* activation) {
  activation->need_gil();
  Ref<Memo> memo = NativeType<Memo>::make();
  if (!memo) PyErr_Clear();
  return reinterpret_cast<PyObject*>(memo.release());
}

Word has_result(Memo* memo, const Word* layouts, Word count) {
  return memo->has_result({layouts, count});
}

// Like the call that it stands for, it revalidates.
PyObject* recall(Activation* activation, Memo* memo) {
  return activation->revalidate() ? memo->copy_object().release() : nullptr;
}

void remember(Memo* memo, const Word* layouts, Word count, PyObject* result) {
  memo->keep_object({layouts, count}, result);
}

// Adds the time since the last tick to the step that was running. `clock` holds that step, the
// time of that tick, and then the nanoseconds and the count of each step.
void tick(Word* clock, Word step) {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  const Word nanoseconds = std::chrono::duration_cast<std::chrono::nanoseconds>(now).count();
  if (clock[0] >= 0) clock[2 + 2 * clock[0]] += nanoseconds - clock[1];
  if (step >= 0) ++clock[3 + 2 * step];
  clock[0] = step;
  clock[1] = nanoseconds;
}

}  // namespace

std::span<const EntryPoint> entry_points() {
  static const EntryPoint table[] = {
      named("acquire", acquire),
      named("new_array", new_array),
      named("retain", retain_handle),
      named("release", release_handle),
      named("call", call),
      named("call_out", call_out),
      named("need_gil", need_gil),
      named("build", build),
      named("note_miss", note_miss),
      named("store", store),
      named("revalidate", revalidate),
      named("leave", leave),
      named("pass_up", pass_up),
      named("stack_floor", stack_floor),
      named("out_of_memory", out_of_memory),
      named("poll", poll),
      named("has_flags", has_flags),
      named("is_array", is_array),
      named("is_int64", is_int64),
      named("unbox_int", unbox_int),
      named("length", length),
      named("character", character),
      named("disjoint", are_disjoint),
      named("launch", launch_kernel),
      named("finish_chain", finish_chain),
      named("acquire_zeros_for_chain", acquire_zeros_for_chain),
      named("share_trips", share_trips),
      named("must_give_up", must_give_up),
      named("loop", call_loop),
      named("search_floats", search_floats),
      named("reduce_with_loop", reduce_with_loop),
      named("search", search_run),
      named("matmul", matmul),
      named("draw_one", draw_one),
      named("draw_many", draw_many),
      named("tick", tick),
      named("count_true", routine<count_true>),
      named("compress", routine<compress>),
      named("expand", routine<expand>),
      named("flatnonzero", routine<flatnonzero>),
      named("scatter", routine<scatter>),
      named("cumsum_of_integers", routine<cumsum_of_integers>),
      named("cumsum_of_floats", routine<cumsum_of_floats>),
      named("cumprod_of_integers", routine<cumprod_of_integers>),
      named("cumprod_of_floats", routine<cumprod_of_floats>),
      named("skip_false", skip_false),
      named("skip_marked", skip_marked),
      named("library_routine", library_routine),
      named("new_memo", new_memo),
      named("has_result", has_result),
      named("recall", recall),
      named("remember", remember),
  };
  return table;
}

}  // namespace guardjit::runtime
