// Owning and borrowing handles to Python objects.
#pragma once

#include <Python.h>

#include <utility>

namespace guardjit {

// A pointer that someone else keeps alive for as long as it is used. May be null.
template <typename T = PyObject>
class Borrowed {
 public:
  Borrowed() = default;
  Borrowed(T* pointer) : pointer_(pointer) {}

  T* get() const { return pointer_; }
  T* operator->() const { return pointer_; }
  operator T*() const { return pointer_; }
  PyObject* object() const { return reinterpret_cast<PyObject*>(pointer_); }

 private:
  T* pointer_ = nullptr;
};

// One strong reference, or null.
template <typename T = PyObject>
class Ref {
 public:
  Ref() = default;
  Ref(const Ref& other) : pointer_(other.pointer_) { Py_XINCREF(object()); }
  Ref(Ref&& other) noexcept : pointer_(other.release()) {}
  ~Ref() { Py_XDECREF(object()); }

  // The old referent is dropped last: its finalizer may look at this handle.
  Ref& operator=(Ref other) noexcept {
    std::swap(pointer_, other.pointer_);
    return *this;
  }

  // Takes over a reference that the caller owns.
  static Ref steal(T* pointer) { return Ref(pointer); }

  // Adds a reference of its own.
  static Ref retain(T* pointer) {
    Py_XINCREF(reinterpret_cast<PyObject*>(pointer));
    return Ref(pointer);
  }

  T* get() const { return pointer_; }
  T* operator->() const { return pointer_; }
  PyObject* object() const { return reinterpret_cast<PyObject*>(pointer_); }
  explicit operator bool() const { return pointer_ != nullptr; }
  operator Borrowed<T>() const { return pointer_; }

  // Hands the reference to the caller.
  [[nodiscard]] T* release() { return std::exchange(pointer_, nullptr); }
  void reset() { *this = Ref(); }

 private:
  explicit Ref(T* pointer) : pointer_(pointer) {}

  T* pointer_ = nullptr;
};

template <typename T>
Ref<T> steal(T* pointer) {
  return Ref<T>::steal(pointer);
}

template <typename T>
Ref<T> retain(T* pointer) {
  return Ref<T>::retain(pointer);
}

}  // namespace guardjit
