// Makes a Python type from a C++ class, so that its members' destructors do the releasing.
#pragma once

#include <concepts>
#include <cstring>
#include <initializer_list>
#include <new>
#include <vector>

#include "ownership/ref.h"

namespace guardjit {

// The base of every such class. Derived classes have no virtual functions.
struct NativeObject {
  PyObject_HEAD

  NativeObject() = default;
  NativeObject(const NativeObject&) = delete;
  NativeObject& operator=(const NativeObject&) = delete;

  PyObject* object() { return &ob_base; }
};

// Shows the collector what an object holds.
class Visitor {
 public:
  Visitor(visitproc visit, void* argument) : visit_(visit), argument_(argument) {}

  void operator()(PyObject* held) {
    if (held != nullptr && status_ == 0) status_ = visit_(held, argument_);
  }
  template <typename Handle>
  void operator()(const Handle& held) {
    (*this)(held.object());
  }
  int status() const { return status_; }

 private:
  visitproc visit_;
  void* argument_;
  int status_ = 0;
};

// A class with these two members is tracked by the collector.
template <typename T>
concept Collected = requires(T object, Visitor& visit) {
  object.traverse(visit);
  object.clear();
};

template <typename T>
class NativeType {
 public:
  static PyTypeObject* get() { return type_; }
  static bool check(Borrowed<> object) { return PyObject_TypeCheck(object.get(), type_); }

  // Creates the type, once. Python can instantiate it only if it can subclass it.
  static bool define(const char* name, unsigned long flags = 0,
                     std::initializer_list<PyType_Slot> own_slots = {}) {
    std::vector<PyType_Slot> slots(own_slots);
    slots.push_back({Py_tp_dealloc, reinterpret_cast<void*>(deallocate)});
    if (flags & Py_TPFLAGS_BASETYPE) {
      slots.push_back({Py_tp_new, reinterpret_cast<void*>(construct)});
    } else {
      flags |= Py_TPFLAGS_DISALLOW_INSTANTIATION;
    }
    if constexpr (Collected<T>) {
      flags |= Py_TPFLAGS_HAVE_GC;
      slots.push_back({Py_tp_traverse, reinterpret_cast<void*>(traverse)});
      slots.push_back({Py_tp_clear, reinterpret_cast<void*>(clear)});
    }
    slots.push_back({0, nullptr});
    PyType_Spec spec{name, sizeof(T), 0, static_cast<unsigned>(flags | Py_TPFLAGS_DEFAULT),
                     slots.data()};
    type_ = reinterpret_cast<PyTypeObject*>(PyType_FromSpec(&spec));
    return type_ != nullptr;
  }

  // A default-constructed instance, or null with an error set.
  static Ref<T> make() { return steal(reinterpret_cast<T*>(construct(type_, nullptr, nullptr))); }

 private:
  static PyObject* construct(PyTypeObject* type, PyObject*, PyObject*) {
    PyObject* self = type->tp_alloc(type, 0);
    if (self == nullptr) return nullptr;
    // A constructor may assume nothing about the memory under it, so the header is put back.
    PyObject header;
    std::memcpy(&header, self, sizeof header);
    T* made = new (self) T;
    std::memcpy(made->object(), &header, sizeof header);
    return made->object();
  }

  static void deallocate(PyObject* self) {
    Ref<PyTypeObject> type = steal(Py_TYPE(self));
    if constexpr (Collected<T>) PyObject_GC_UnTrack(self);
    reinterpret_cast<T*>(self)->~T();
    type->tp_free(self);
  }

  static int traverse(PyObject* self, visitproc function, void* argument) {
    Visitor visit(function, argument);
    visit(reinterpret_cast<PyObject*>(Py_TYPE(self)));
    reinterpret_cast<T*>(self)->traverse(visit);
    return visit.status();
  }

  static int clear(PyObject* self) {
    reinterpret_cast<T*>(self)->clear();
    return 0;
  }

  static inline PyTypeObject* type_ = nullptr;
};

}  // namespace guardjit
