// The words of memory that decide the outcome of some steps.
#pragma once

#include <optional>
#include <unordered_set>
#include <vector>

#include "guards/environment.h"
#include "ownership/ref_stack.h"

namespace guardjit {

// If each step's operand is at the address that it was, and these words are as they were, the steps
// pass and read the same addresses. That holds even for a new object at an old address, since its
// type is among the words. So a footprint owns only strings: the keys that a lookup compared.
//
// The words must be compared in order, up to the first that differs: only the earlier ones show
// that a later one is still in allocated memory. Needs a GIL.
class Footprint {
 public:
  // For a step that has passed with these registers. False, and nothing is added, if its outcome
  // depends on more than words.
  bool add(const Step& step, const RefStack& objects);

  const std::vector<WatchedWord>& words() const { return words_; }
  const std::vector<Ref<>>& keys() const { return keys_; }

  // For dict lookups.
  void watch(const void* address);
  void hold(PyObject* key) { keys_.push_back(retain(key)); }

 private:
  // What a read finds: null if there is nothing, and no value if words cannot tell.
  using Found = std::optional<PyObject*>;

  bool watch_version(PyTypeObject* type);
  bool has_type(PyObject* object, PyTypeObject* type);
  bool is_referent(PyObject* weak, PyObject* object);
  bool is_descriptor(PyObject* value);
  bool is_lazy(PyObject* value);
  PyObject* field(PyObject* const& field);

  bool check(const Step& step, PyObject* object);
  Found read(const Step& step, PyObject* object);
  Found read_from_function(const Step& step, PyFunctionObject* function);
  Found read_attribute(const Step& step, PyObject* object);
  Found read_from_class(const Step& step, PyObject* object);
  Found read_item(const Step& step, PyObject* container);
  Found read_from_dict(const Step& step, PyObject* dict);

  std::vector<WatchedWord> words_;
  std::vector<Ref<>> keys_;
  std::unordered_set<const volatile uintptr_t*> places_;
};

}  // namespace guardjit
