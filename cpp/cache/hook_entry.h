// The entry point of the cache for undecorated functions.
#pragma once

#include "cache/thread_context.h"
#include "cpython/frame_hook.h"

namespace guardjit {

class ExtraState;

Ref<> offer_frame(FreshFrame frame);

// Gets the frames of threads that have no client. Set once, while the extension is loaded.
inline constinit FrameHandler unclaimed_frame_handler = nullptr;

// Looks the frame up among the client's entries, compiles on a miss, and runs it.
Ref<> run_frame(ThreadContext& context, Ref<Client> client, ExtraState& state, FreshFrame frame);

// Arms the hook for this thread, or disarms it if `client` is null.
void set_auto_client(Ref<Client> client);

// Arms the hook while Python runs on behalf of a function compiled with nested=True.
class NestedScope {
 public:
  NestedScope(ThreadContext& context, const Client& client) {
    if (client.nested && !context.nested_client) [[unlikely]] {
      retain_frame_hook();
      context.nested_client = client.nested.get();
      armed_ = &context;
    }
  }
  NestedScope(const NestedScope&) = delete;
  ~NestedScope() {
    if (armed_) [[unlikely]] {
      armed_->nested_client = nullptr;
      release_frame_hook();
    }
  }

 private:
  ThreadContext* armed_ = nullptr;
};

}  // namespace guardjit
