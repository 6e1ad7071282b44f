// A decorated function: the entry point of the cache that needs no hook.
#pragma once

#include "cache/entry_list.h"

namespace guardjit {

class Dispatcher : public NativeObject {
 public:
  static bool define_type();
  static Ref<Dispatcher> make(Ref<PyFunctionObject> function, Ref<Client> client,
                              Ref<EntryList> initial_list);

  ~Dispatcher();

  Borrowed<PyFunctionObject> function() const { return function_; }
  Borrowed<Client> client() const { return client_; }
  Borrowed<CallStats> stats() const { return stats_; }

  // The entry list for the code that the function had when it was decorated.
  Borrowed<EntryList> initial_list() const { return initial_list_; }

  void traverse(Visitor& visit) {
    visit(fields.dict);
    visit(function_);
    visit(client_);
    visit(initial_list_);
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
  Ref<CallStats> stats_;
  Ref<EntryList> initial_list_;
  Counted<Kind::kDispatcher> counted_;
};

}  // namespace guardjit
