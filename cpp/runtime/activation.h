// The state of one call of a plan. Machine code passes it to every runtime function.
#pragma once

#include <array>
#include <chrono>
#include <memory>
#include <new>
#include <span>

#include "arrays/strided.h"
#include "cpython/activity.h"
#include "cpython/call_out_api.h"
#include "random/free_locks.h"
#include "runtime/plan.h"
#include "runtime/wavefront.h"

namespace guardjit::runtime {

// Names what keeps an array's memory alive: an ndarray, or a slot of the arena.
class Handle {
 public:
  explicit Handle(Word bits) : bits_(bits) {}

  bool is_slot() const { return bits_ & 2; }
  bool is_whole() const { return (bits_ & 3) == 0; }  // The value is the ndarray, not a view of it.
  std::size_t slot() const { return bits_ >> 2; }
  PyObject* object() const { return reinterpret_cast<PyObject*>(bits_ & ~Word{3}); }

 private:
  Word bits_;
};

enum class CallKind : Word {
  kNumPy,     // May raise flags and lower them.
  kErrstate,  // Changes what is done about flags, so those raised so far are reported first.
  kLight,     // Does no arithmetic.
  kUser,      // May run the user's code, so what it raises is thrown instead of being met again.
};

enum class StoreMode : Word {
  kOnce,
  kNumberInLoop,  // The next number may wait in the place's buffer.
  kObjectInLoop,  // An array that it replaces may serve the next trip.
};

// Other code can run only while an activation is *exposed*. `expose` first completes every store.
// From then on nothing read from the heap may be relied on, until `revalidate` has passed.
class Activation final : WaitingPlan {
 public:
  Activation(Plan& plan, std::span<PyObject* const> arguments)
      : plan_(plan), arguments_(arguments) {}
  Activation(const Activation&) = delete;

  PyObject* execute();

  // The GIL is dropped for long work and taken back only when something needs it.
  void need_gil() {
    if (suspended_) PyEval_RestoreThread(std::exchange(suspended_, nullptr));
  }
  void drop_gil() {
    if (suspended_) return;
    expose();
    if (polled_ == Clock::time_point{}) polled_ = Clock::now();
    suspended_ = PyEval_SaveThread();
  }

  // The locks of random generators that were found free since other code last ran.
  FreeLocks& free_locks() { return free_locks_; }

  // Whether the interpreter has no other thread. Needs no GIL.
  bool is_only_thread() {
    PyThreadState* const own = thread();
    return PyInterpreterState_ThreadHead(own->interp) == own && !PyThreadState_Next(own);
  }

  // Whether a loop of NumPy's has set an error. Needs no GIL.
  bool has_stray_error() { return has_error(thread()); }

  // Memory, in activation_memory.cpp. Allocations give null on failure, and set no error.
  char* acquire(std::size_t slot, Word bytes, bool zeroed = false);
  char* acquire_zeros_for_chain(std::size_t slot, Word bytes, Word cache_bytes);
  char* scratch(Word bytes) { return acquire(plan_.slot_count, bytes); }
  PyObject* new_array(PyArray_Descr* dtype, Strided layout, bool zeroed);
  void release(Handle handle, bool recycle);

  // The kernels that wait to run together. Null if there are none, unless one is to `start`.
  Wavefront* chain(bool start) {
    if (start && !chain_) chain_.reset(new (std::nothrow) Wavefront);
    return chain_ && (start || !chain_->is_empty()) ? chain_.get() : nullptr;
  }
  void finish_chain() {
    if (Wavefront* const waiting = chain(false)) waiting->finish();
  }

  // Materialisations, in activation_materialisation.cpp. Null with an error set.
  Ref<> follow(const SpillSite& site, const Word* spill);

  // The heap, in activation_heap.cpp. False means that nothing was done, and the plan must exit.
  bool revalidate();
  bool store(Word place, PlaceKind kind, PyObject* owner, PyObject* key, const SpillSite& site,
             const Word* spill, StoreMode mode);

  // Follows a materialisation that runs no other code. Null, with no error set, if it fails.
  PyObject* build(const SpillSite& site, const Word* spill);

  // Keeps an item of an unforeseen type, for the exit that follows to report.
  void note_miss(PyObject* item) { missed_ = retain(item); }

  // Calls and exits. `check` is the index of the check that failed, or -1.
  PyObject* call(const SpillSite& site, const Word* spill, CallKind kind, bool writes);
  // Null means that the plan must exit, perhaps because Python has finished the call.
  PyObject* call_out(const SpillSite& site, const Word* spill, bool is_watched);
  PyObject* leave(const SpillSite& site, const Word* spill, Word check);
  PyObject* out_of_memory(const Word* owned, std::size_t count);
  bool must_exit_at_poll(bool needs_no_gil);
  bool must_exit_at_loop_header(bool needs_no_gil);
  bool must_exit_before_long_work() { return is_exposed_ && must_exit_at_poll(false); }
  bool has_watched_flags();

  const SpillSite& site(Word index) const { return plan_.sites[index]; }

 private:
  using Clock = std::chrono::steady_clock;

  PyThreadState* thread() { return thread_ ? thread_ : thread_ = PyThreadState_Get(); }
  void expose() {
    free_locks_.clear();
    if (!is_exposed_) begin_exposure();
  }
  void begin_exposure();
  void flush_stores();
  static Word hash_layouts(std::span<PyObject* const> objects);
  bool assumptions_hold();
  Ref<> list_own_changes() const;
  bool may_replace(PyObject* old) const;

  bool can_go_on() override;
  PyObject* leave_after_call_out(const SpillSite& site, const Word* spill);

  void serve_signals();
  void keep_stray_error();
  Ref<> box(const Box& how, const Word* words);
  Ref<> box_array(const Box& how, const Word* words);
  void collect_flags();
  void discard_flags();
  bool settle_flags();
  void keep_error();
  void count_failure(Word check);
  void count_time(bool is_over);
  void release_all(const Word* owned, std::size_t count);
  void drop_spares();
  void end_lease();

  Plan& plan_;
  std::span<PyObject* const> arguments_;
  PyThreadState* thread_ = nullptr;  // Known before the GIL is first dropped.
  PyThreadState* suspended_ = nullptr;
  int flags_ = 0;  // Raised, but no longer in the processor and not yet reported.
  Ref<> thrown_;   // For the next exit to throw.
  Ref<> missed_;
  Clock::time_point polled_{};
  long tick_ = -1;                         // The coarse clock at the last poll.
  Clock::time_point began_{}, counted_{};  // Zero unless this run is timed.
  bool leaves_for_faster_code_ = false;

  bool is_exposed_ = false;  // Machine code reads this.
  bool has_buffers_ = false, has_hashed_arguments_ = false, has_changed_errstate_ = false;
  ActivityMark mark_;
  FreeLocks free_locks_;
  Word argument_layouts_ = 0;
  std::span<Place> places_;
  Ref<> own_changes_;  // Kept until another place is stored to.

  CallOutEnd call_out_end_ = CallOutEnd::kReturned;
  Ref<> outcome_;  // Of the whole call, if Python has gone on from a call-out.
  std::span<PyObject* const> shown_arrays_;  // Those in the frames of the present call-out.
  Word shown_layouts_ = 0;

  std::unique_ptr<Arena> arena_;
  std::unique_ptr<Wavefront> chain_;
  std::size_t unplanned_bytes_ = 0;
  std::array<Ref<>, 8> spares_;  // Arrays that died in a loop, for its next trip.
  std::size_t spare_count_ = 0;
};

}  // namespace guardjit::runtime
