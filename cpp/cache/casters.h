// Lets pybind11, which serves only cold paths, pass our handles and extend our native types.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "ownership/native_type.h"

namespace guardjit {

template <typename T>
bool is_instance(PyObject* object) {
  if constexpr (std::same_as<T, PyCodeObject>) {
    return PyCode_Check(object);
  } else if constexpr (std::same_as<T, PyFunctionObject>) {
    return PyFunction_Check(object);
  } else if constexpr (std::derived_from<T, NativeObject>) {
    return NativeType<T>::check(object);
  } else {
    return true;
  }
}

// Turns the failure of a function that sets a Python error into an exception for pybind11.
template <typename Result>
Result checked(Result result) {
  if (!result) throw pybind11::error_already_set();
  return result;
}

// Publishes a native type in the module, and adds methods and properties to it.
template <typename T>
class NativeClass {
 public:
  NativeClass(pybind11::module_& module, const char* name)
      : type_(reinterpret_cast<PyObject*>(NativeType<T>::get())) {
    module.attr(name) = type_;
  }

  template <typename Function>
  NativeClass& method(const char* name, Function function) {
    type_.attr(name) =
        pybind11::cpp_function(function, pybind11::name(name), pybind11::is_method(type_));
    return *this;
  }

  template <typename... Accessors>
  NativeClass& property(const char* name, Accessors... accessors) {
    const pybind11::handle make(reinterpret_cast<PyObject*>(&PyProperty_Type));
    type_.attr(name) = make(pybind11::cpp_function(accessors)...);
    return *this;
  }

 private:
  pybind11::handle type_;
};

}  // namespace guardjit

namespace pybind11::detail {

// A null reference is returned as None, but None is never accepted as one.
template <typename T>
struct type_caster<guardjit::Ref<T>> {
  PYBIND11_TYPE_CASTER(guardjit::Ref<T>, const_name("object"));

  bool load(handle source, bool) {
    if (!guardjit::is_instance<T>(source.ptr())) return false;
    value = guardjit::retain(reinterpret_cast<T*>(source.ptr()));
    return true;
  }

  static handle cast(guardjit::Ref<T> source, return_value_policy, handle) {
    return source ? handle(reinterpret_cast<PyObject*>(source.release())) : none().release();
  }
};

}  // namespace pybind11::detail
