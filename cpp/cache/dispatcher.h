// A decorated function: the way into the cache that needs no hook.
#pragma once

#include "cache/shelf.h"

namespace guardjit {

class Dispatcher : public NativeObject {
 public:
  static bool define_type();
  static Ref<Dispatcher> make(Ref<PyFunctionObject> function, Ref<Client> client, Ref<Shelf> home);

  ~Dispatcher();

  Borrowed<PyFunctionObject> function() const { return function_; }
  Borrowed<Client> client() const { return client_; }
  Borrowed<Account> account() const { return account_; }

  // The shelf for the code that the function had when it was decorated.
  Borrowed<Shelf> home() const { return home_; }

  void traverse(Visitor& visit) {
    visit(fields.dict);
    visit(function_);
    visit(client_);
    visit(home_);
  }
  // The other members stay valid to the end: each of them breaks any cycle through itself.
  void clear() { steal(std::exchange(fields.dict, nullptr)); }

  // CPython finds these by their offsets.
  struct Fields {
    vectorcallfunc vectorcall = nullptr;
    PyObject* dict = nullptr;
    PyObject* weak_references = nullptr;
  } fields;

 private:
  Ref<PyFunctionObject> function_;
  Ref<Client> client_;
  Ref<Account> account_;
  Ref<Shelf> home_;
  Counted<Kind::kDispatcher> counted_;
};

}  // namespace guardjit
