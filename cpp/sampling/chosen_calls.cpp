#include "sampling/chosen_calls.h"

#include "cache/extra_state.h"
#include "cache/hook_entry.h"
#include "cpython/call_stacks.h"
#include "sampling/sampler.h"

namespace guardjit {
namespace {

// Under a hook each Python call takes C stack, and could run out of it where plain Python does not.
constexpr int kDeepestRecursion = 300;
constexpr size_t kLeastStack = 32 * 1024;

Counter calls;

bool is_too_deep() { return recursion_depth() > kDeepestRecursion || !stack_has_room(kLeastStack); }

}  // namespace

Ref<> offer_if_chosen(FreshFrame frame) {
  const int64_t count = calls.get() + 1;
  calls.set(count);  // Threads that race here lose a few.
  if (count % 8 == 0 && is_too_deep()) hold_frame_hook(false);
  const Borrowed<PyCodeObject> code = frame.code();
  ExtraState* state = ExtraState::find(code);
  if (state == nullptr) return {};
  const ExtraState::Choice choice = state->choice.load(std::memory_order_relaxed);
  ThreadContext& context = this_thread_context();
  if (choice == ExtraState::Choice::kIgnore || !is_sampled(context, code)) return {};
  state->chosen_calls.add();
  if (choice == ExtraState::Choice::kCount || state->hidden) return {};
  Ref<Client> client = sampling_client();
  return client ? run_frame(context, std::move(client), *state, frame) : Ref<>();
}

bool hook_chosen_calls(bool wanted) { return hold_frame_hook(wanted && !is_too_deep()); }

int64_t hooked_calls() { return calls.get(); }

}  // namespace guardjit
