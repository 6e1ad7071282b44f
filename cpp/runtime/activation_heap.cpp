// What an activation owes to other code: its stores before that runs, and distrust afterwards.
#include <algorithm>

#include "runtime/activation.h"

namespace guardjit::runtime {

void Activation::begin_exposure() {
  flush_stores();
  for (Place& place : places_) {
    if (place.stored) place.stored_hash = contents_hash(place.stored.get());
  }
  if (!has_hashed_arguments_) argument_layouts_ = hash_layouts(arguments_);
  has_hashed_arguments_ = true;
  mark_.set(thread());
  is_exposed_ = true;
}

void Activation::flush_stores() {
  if (!std::exchange(has_buffers_, false)) return;
  for (Place& place : places_) {
    place.is_buffered = false;
    if (place.waiting_site < 0) continue;
    Ref<> number = follow(site(std::exchange(place.waiting_site, -1)), place.words);
    if (!number || !place.write(std::move(number))) keep_error();
  }
}

bool Activation::revalidate() {
  need_gil();
  keep_stray_error();
  if (thrown_) return false;
  if (is_exposed_ && mark_.has_code_run(thread()) && !assumptions_hold()) return false;
  is_exposed_ = false;
  return true;
}

bool Activation::assumptions_hold() {
  free_locks_.clear();  // A guard may run Python.
  if (plan_.recheck < 0) return false;
  if (!own_changes_ && !(own_changes_ = list_own_changes())) return false;
  Ref<> verdict = steal(PyObject_CallOneArg(arguments_[plan_.recheck], own_changes_.get()));
  if (!verdict) keep_error();
  // These come last, as other code may have run once more during the guards.
  const auto is_intact = [](const Place& place) { return !place.stored || place.is_intact(); };
  return verdict.get() == Py_True && hash_layouts(arguments_) == argument_layouts_ &&
         std::ranges::all_of(places_, is_intact);
}

// In the form that cache/recheck.h describes. Null, with no error set, if there is no memory.
Ref<> Activation::list_own_changes() const {
  Ref<> changes = steal(PyList_New(0));
  const auto add = [&changes](PyObject* owner, PyObject* key) {
    if (changes && (PyList_Append(changes.get(), owner) || PyList_Append(changes.get(), key))) {
      changes.reset();
    }
  };
  for (const Place& place : places_) {
    if (place.stored) add(place.owner, place.key.get());
  }
  if (has_changed_errstate_) add(Py_None, Py_None);
  if (!changes) PyErr_Clear();
  return changes;
}

// The call may hold the last references to an object, and would then let it die too late.
bool Activation::may_replace(PyObject* old) const {
  if (PyArray_CheckExact(old) && can_die_unseen(old, arguments_)) return true;
  const auto is_stored = [old](const Place& place) { return place.stored.get() == old; };
  const auto ours = std::ranges::count(arguments_, old) + std::ranges::count_if(places_, is_stored);
  constexpr int kThePlaceAndTheCaller = 2;
  return Py_REFCNT(old) > ours + kThePlaceAndTheCaller || can_die_unseen(old, arguments_);
}

bool Activation::store(Word index, PlaceKind kind, PyObject* owner, PyObject* key,
                       const SpillSite& site, const Word* spill, StoreMode mode) {
  need_gil();
  if (site.steps.size() > 1) expose();  // Making a container can start a collection.
  Ref<> value = follow(site, spill);
  if (!value) PyErr_Clear();
  if (!value || !revalidate()) return false;

  Place& place = places_[index];
  if (!place.stored) {
    place.kind = kind;
    place.owner = owner;
    place.key = retain(key);
    own_changes_.reset();
  }
  // Where other threads run at the same time, the last store says nothing of what is there.
  const bool is_alone = !has_parallel_threads(thread());
  const bool is_known = place.stored && is_alone;
  Ref<> old = is_known ? place.stored : place.read();
  if (old && !is_atom(old.get())) {
    if (!may_replace(old.get())) return false;
    // An object that a dying container holds twice seemed to survive, so a finalizer may yet run.
    if (!PyArray_CheckExact(old.get())) expose();
  }
  if (!place.write(std::move(value))) {
    PyErr_Clear();
    return false;
  }
  if (is_exposed_) place.stored_hash = contents_hash(place.stored.get());
  if (const Word size = place.measure_owner(); size != place.owner_size) {
    for (Place& other : places_) {
      if (other.owner == owner && other.kind != PlaceKind::kField) other.owner_size = size;
    }
  }
  place.waiting_site = -1;
  place.is_buffered = mode == StoreMode::kNumberInLoop && is_alone && !is_exposed_;
  has_buffers_ |= place.is_buffered;
  if (old && mode == StoreMode::kObjectInLoop) {
    release(Handle(reinterpret_cast<Word>(old.release())), /*recycle=*/true);
  }
  return true;
}

}  // namespace guardjit::runtime
