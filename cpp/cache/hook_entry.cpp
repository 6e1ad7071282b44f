#include "cache/hook_entry.h"

#include "cache/extra_state.h"
#include "cache/hit_path.h"
#include "cpython/code_objects.h"

namespace guardjit {

// All is held: a block may end during the call, and the collector does not see a frame that is not
// running.
[[gnu::noinline]] Ref<> run_frame(ThreadContext& context, Ref<Client> client, ExtraState& state,
                                  FreshFrame frame) {
  const Ref<PyCodeObject> code = retain(frame.code().get());
  const Ref<> function = retain(frame.function().get());
  if (!PyFunction_Check(function.get())) return {};
  const size_t count = parameter_count(code);
  RefStack arguments(static_cast<PyObject**>(__builtin_alloca(count * sizeof(PyObject*))));
  for (size_t i = 0; i < count; ++i) arguments.push(retain(frame.argument(i).get()));

  const Ref<EntryList> entry_list = state.entry_list(client->tag);
  return run_call(context, {client, state.stats}, {{function, arguments.view()}, code, entry_list});
}

Ref<> offer_frame(FreshFrame frame) {
  ThreadContext& context = this_thread_context();
  if (std::exchange(context.next_frame_exempt, false)) return {};
  if (context.unhooked > 0) return {};
  if (!context.hook_client()) return unclaimed_frame_handler(frame);
  const Borrowed<PyCodeObject> code = frame.code();
  ExtraState* state = ExtraState::find(code);
  if (state == nullptr) {
    const Unhooked unhooked(context);
    if (!(state = ExtraState::ensure(code))) return {};
  }
  const Client* client = context.hook_client();
  if (!client || state->hidden.load(std::memory_order_relaxed)) return {};
  if (state->calls.add() <= client->after || must_run_plain(context, *client, code)) return {};
  return run_frame(context, retain(context.hook_client()), *state, frame);
}

void set_auto_client(Ref<Client> client) {
  if (client) retain_frame_hook();
  thread_context.next_frame_exempt = false;  // That frame began while there was no hook to see it.
  const Ref<Client> old = steal(std::exchange(thread_context.auto_client, client.release()));
  if (old) release_frame_hook();
}

}  // namespace guardjit
