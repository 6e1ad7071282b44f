// Boxes spilled values and follows materialisations.
#include <cstring>
#include <memory>

#include "runtime/activation.h"

namespace guardjit::runtime {
namespace {

constexpr const char* kStorageName = "guardjit.storage";

// An array that is on the stack when it is short.
template <typename T>
class Buffer {
 public:
  explicit Buffer(std::size_t count) : count_(count) {
    items_ = static_cast<T*>(count <= kShort ? short_ : PyMem_Malloc(count * sizeof(T)));
    if (items_) std::uninitialized_default_construct_n(items_, count);
  }
  Buffer(const Buffer&) = delete;
  ~Buffer() {
    if (items_) std::destroy_n(items_, count_);
    if (count_ > kShort) PyMem_Free(items_);
  }

  T* data() const { return items_; }

 private:
  static constexpr std::size_t kShort = 32;
  alignas(T) char short_[kShort * sizeof(T)];
  T* items_;
  std::size_t count_;
};

double as_double(Word word) {
  double number;
  std::memcpy(&number, &word, sizeof number);
  return number;
}

// An object that holds a count of `storage`, to be the base of an array.
Ref<> wrap(IntrusivePtr<Storage> storage) {
  Ref<> capsule = steal(PyCapsule_New(storage.get(), kStorageName, [](PyObject* dying) {
    IntrusivePtr<Storage>::adopt(static_cast<Storage*>(PyCapsule_GetPointer(dying, kStorageName)));
  }));
  if (capsule) static_cast<void>(storage.release());
  return capsule;
}

Ref<> make_sequence(const Step& step, const Ref<>* registers) {
  const bool is_tuple = step.kind == Step::Kind::kTuple;
  const Py_ssize_t count = std::ssize(step.operands);
  Ref<> made = steal(is_tuple ? PyTuple_New(count) : PyList_New(count));
  for (Py_ssize_t i = 0; made && i < count; ++i) {
    PyObject* item = Ref<>(registers[step.operands[i]]).release();
    if (is_tuple) {
      PyTuple_SET_ITEM(made.get(), i, item);
    } else {
      PyList_SET_ITEM(made.get(), i, item);
    }
  }
  return made;
}

Ref<> make_dict(const Step& step, const Ref<>* registers) {
  Ref<> made = steal(PyDict_New());
  for (std::size_t i = 0; made && i < step.operands.size(); i += 2) {
    const Ref<>&key = registers[step.operands[i]], &value = registers[step.operands[i + 1]];
    if (PyDict_SetItem(made.get(), key.get(), value.get()) < 0) return {};
  }
  return made;
}

Ref<> make_call(const Step& step, const Ref<>* registers) {
  const std::size_t count = step.operands.size();
  const auto operand = [&](std::size_t i) { return registers[step.operands[i]].get(); };
  if (count == 4 && operand(0) == reinterpret_cast<PyObject*>(&PySlice_Type)) {
    return steal(PySlice_New(operand(1), operand(2), operand(3)));
  }
  Buffer<PyObject*> buffer(count);
  PyObject** items = buffer.data();
  if (!items) return steal(PyErr_NoMemory());
  for (std::size_t i = 0; i < count; ++i) items[i] = operand(i);
  PyObject* names = step.constant.get();
  const std::size_t named = PyTuple_GET_SIZE(names);
  return steal(
      PyObject_Vectorcall(items[0], items + 1, count - 1 - named, named ? names : nullptr));
}

}  // namespace

Ref<> Activation::box_array(const Box& how, const Word* words) {
  const Handle handle(words[0]);
  if (handle.is_whole()) return retain(handle.object());
  const Strided layout(words + 1);
  Ref<> base =
      handle.is_slot() ? wrap(arena_->slots[handle.slot()].lend()) : retain(handle.object());
  if (!base) return {};
  const bool writeable = how.kind != Box::Kind::kReadOnlyArray &&
                         (handle.is_slot() || PyArray_ISWRITEABLE(as_array(base.get())));
  PyObject* model = how.kind == Box::Kind::kSubclassArray ? base.get() : nullptr;
  Ref<> view = steal(PyArray_NewFromDescr(model ? Py_TYPE(model) : &PyArray_Type,
                                          Ref<PyArray_Descr>(how.dtype).release(), layout.rank(),
                                          layout.shape(), layout.strides(), layout.data(),
                                          writeable ? NPY_ARRAY_WRITEABLE : 0, model));
  if (!view || PyArray_SetBaseObject(as_array(view.get()), base.release()) < 0) return {};
  return view;
}

Ref<> Activation::box(const Box& how, const Word* words) {
  switch (how.kind) {
    case Box::Kind::kObject:
      return retain(reinterpret_cast<PyObject*>(words[0]));
    case Box::Kind::kBool:
      return retain(*reinterpret_cast<const char*>(words) ? Py_True : Py_False);
    case Box::Kind::kInt:
      return steal(PyLong_FromSsize_t(words[0]));
    case Box::Kind::kFloat:
      return steal(PyFloat_FromDouble(as_double(words[0])));
    case Box::Kind::kComplex:
      return steal(PyComplex_FromDoubles(as_double(words[0]), as_double(words[1])));
    case Box::Kind::kScalar:
      return steal(PyArray_Scalar(const_cast<Word*>(words), how.dtype.get(), nullptr));
    default:
      return box_array(how, words);
  }
}

Ref<> Activation::follow(const SpillSite& site, const Word* spill) {
  Buffer<Ref<>> buffer(site.steps.size());
  Ref<>* registers = buffer.data();
  if (!registers) return steal(PyErr_NoMemory());
  Ref<>* next = registers;
  for (const Step& step : site.steps) {
    switch (step.kind) {
      case Step::Kind::kValue: {
        const Box& how = site.boxes[step.operands[0]];
        *next = box(how, spill + how.offset);
        break;
      }
      case Step::Kind::kConstant:
        *next = step.constant;
        break;
      case Step::Kind::kException:
        *next = thrown_ ? std::move(thrown_) : retain(Py_None);
        break;
      case Step::Kind::kDict:
        *next = make_dict(step, registers);
        break;
      case Step::Kind::kCall:
        *next = make_call(step, registers);
        break;
      default:
        *next = make_sequence(step, registers);
    }
    if (!*next++) return {};
  }
  return std::move(registers[site.result]);
}

}  // namespace guardjit::runtime
