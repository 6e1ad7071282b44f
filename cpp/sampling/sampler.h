// Finds where a program spends its time, and hands that to a policy written in Python.
#pragma once

#include "cache/call.h"

namespace guardjit {

// Whether this thread is sampled, and is running the user's code with no tool watching it.
bool is_sampled(const ThreadContext& context, Borrowed<PyCodeObject> code);

// The client that compiles what the policy has chosen. Null until the compiler is loaded.
Ref<Client> sampling_client();

// Calls a method of the policy, unseen by the hook and by tracers, with interrupts deferred. The
// time that it takes is charged to no sample.
Ref<> ask_policy(const char* method, Borrowed<> arguments);

// The parts of this folder, for its module.
bool take_sample();
void set_policy(Ref<> policy);
void set_sampling_client(Ref<Client> client);
void sample_this_thread(bool sampled);
void sample_all_threads(bool sampled);
void sample_seldom(bool seldom);
void start_sampling();
Ref<> take_samples();
// The processor time of this thread since the last review, in nanoseconds.
int64_t unreviewed_time();

}  // namespace guardjit
