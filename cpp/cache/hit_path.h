// The fast path of a hit. All of it is inlined into each entry point, since a layer of calls costs
// as much as a guard does.
#pragma once

#include "cache/call.h"
#include "cpython/tracing.h"

namespace guardjit {

// Throughout, null with no error set means that the original is to run.

Ref<> run_miss(ThreadContext& context, const Caller& caller, const Call& call);

// `outgoing` has the arguments and then the forwarded values, with null for a recheck.
Ref<> run_forwarding(ThreadContext& context, const Caller& caller, Entry& entry,
                     const Inputs& inputs, RefStack& outgoing);

// Runs an entry of a transparent client so that profilers charge its time to the user's function.
Ref<> run_with_shadow_frame(ThreadContext& context, const Caller& caller, Entry& entry,
                            const Call& call, RefStack& outgoing);

// If compiled code has left early, runs the rest of the call.
Ref<> finish_if_resumed(ThreadContext& context, const Caller& caller, Ref<> result);

// Asks an entry whose compiler returned a future whether that is done. False with an error set.
bool poll(ThreadContext& context, Entry& entry);

inline bool is_disabled(const ThreadContext& context) {
  return context.disabled > 0 || switches.disable.load(std::memory_order_relaxed);
}

// Whether calls must run the original bytecode just now.
inline bool must_run_plain(const ThreadContext& context, const Client& client,
                           Borrowed<PyCodeObject> code) {
  if (is_disabled(context)) return true;
  return client.transparent && lines_are_traced(code) &&
         !switches.under_trace.load(std::memory_order_relaxed);
}

// Calls something whose own frame the hook must not offer.
[[gnu::always_inline]] inline Ref<> call_exempt(ThreadContext& context, Borrowed<> callable,
                                                PyObject* const* arguments, size_t count,
                                                PyObject* keywords = nullptr) {
  context.next_frame_exempt = true;
  Ref<> result = steal(vectorcall_of(callable)(callable, arguments, count, keywords));
  context.next_frame_exempt = false;
  return result;
}

[[gnu::always_inline]] inline Ref<> run_entry(ThreadContext& context, const Caller& caller,
                                              Entry& entry, const Inputs& inputs,
                                              RefStack& outgoing) {
  if (!entry.callable()) [[unlikely]] {
    if ((entry.pending() && !poll(context, entry)) || !entry.callable()) return {};
  }
  if (outgoing.size() > inputs.arguments.size()) {
    return run_forwarding(context, caller, entry, inputs, outgoing);
  }
  return call_exempt(context, entry.callable(), inputs.arguments.data(), inputs.arguments.size());
}

[[gnu::always_inline]] inline Ref<> run_hit(ThreadContext& context, const Caller& caller,
                                            const Call& call, Entry& entry, RefStack& outgoing,
                                            bool counted) {
  if (counted) caller.stats->hits.add();
  entry.hits().add();
  // Ticks lost to a race only blur the order of eviction.
  const int64_t now = call.entry_list->clock.get() + 1;
  call.entry_list->clock.set(now);
  entry.last_used.set(now);
  if (caller.client->transparent)
    return run_with_shadow_frame(context, caller, entry, call, outgoing);
  return run_entry(context, caller, entry, call.inputs, outgoing);
}

// The entry and the forwarded values are released when this returns.
[[gnu::always_inline]] inline Ref<> look_up_and_run(ThreadContext& context, const Caller& caller,
                                                    const Call& call, bool counted) {
  if (Ref<Table> table = call.entry_list ? call.entry_list->table() : Ref<Table>()) {
    if (const Borrowed<Entry> entry = table->direct_entry();
        entry && entry->valid() && passes_directly(table->direct_steps(), call.inputs.arguments)) {
      RefStack outgoing(nullptr, call.inputs.arguments.size());
      return run_hit(context, caller, call, *entry.get(), outgoing, counted);
    }
    const size_t count = call.inputs.arguments.size(), forwards = table->most_forwards();
    auto** storage =
        static_cast<PyObject**>(__builtin_alloca((count + forwards) * sizeof(PyObject*)));
    if (forwards > 0) copy_pointers(call.inputs.arguments, storage);
    RefStack outgoing(storage, count);
    Ref<Entry> entry;
    Verdict verdict;
    {
      const Unhooked unhooked(context);
      verdict = table->find(call.inputs, entry, outgoing);
      table.reset();  // A long call must not keep the other entries alive.
    }
    if (verdict == Verdict::kError) return {};
    if (verdict == Verdict::kPass) {
      return run_hit(context, caller, call, *entry.get(), outgoing, counted);
    }
  }
  if (counted) caller.stats->misses.add();
  return run_miss(context, caller, call);
}

// Runs one of the user's calls to its end, and counts it.
[[gnu::always_inline]] inline Ref<> run_call(ThreadContext& context, const Caller& caller,
                                             const Call& call) {
  Ref<> result = look_up_and_run(context, caller, call, /*counted=*/true);
  if (!result) {
    if (!PyErr_Occurred()) caller.stats->fallbacks.add();
  } else if (caller.client->transparent) {
    return finish_if_resumed(context, caller, std::move(result));
  }
  return result;
}

}  // namespace guardjit
