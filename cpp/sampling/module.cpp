#include "cache/casters.h"

#include "cache/extra_state.h"
#include "cache/hook_entry.h"
#include "cpython/call_stacks.h"
#include "cpython/safe_points.h"
#include "sampling/chosen_calls.h"
#include "sampling/loop_entry.h"
#include "sampling/module.h"
#include "sampling/sampler.h"
#include "sampling/ticker.h"

void guardjit::bind_sampling(pybind11::module_& module) {
  using Code = Ref<PyCodeObject>;
  prepare_safe_points({take_sample, arrive_at_header});
  unclaimed_frame_handler = offer_if_chosen;

  module.def("call_as_outermost", [](Ref<> function, const pybind11::args& arguments) {
    return checked(call_as_outermost(function, arguments.ptr()));
  });
  module.def("set_policy", set_policy);
  module.def("set_sampling_client", set_sampling_client);
  module.def("sample_this_thread", sample_this_thread);
  module.def("sample_all_threads", sample_all_threads);
  module.def("sample_seldom", sample_seldom);
  module.def("start_sampling", start_sampling);
  module.def("pause_sampling", pause_ticker);
  module.def("stop_sampling", stop_ticker);
  module.def("unreviewed_time", unreviewed_time);
  module.def("take_samples", [] { return checked(take_samples()); });

  module.def("choose", [](Code code, int choice) {
    checked(ExtraState::ensure(code))->choice = static_cast<ExtraState::Choice>(choice);
  });
  module.def("chosen_calls", [](Code code) {
    const ExtraState* state = ExtraState::find(code);
    return state ? state->chosen_calls.get() : 0;
  });
  module.def("hook_chosen_calls", hook_chosen_calls);
  module.def("hooked_calls", hooked_calls);

  module.def("watch_loops", [](Code code, const pybind11::frozenset& headers) {
    checked(watch_loops(code, retain(headers.ptr())));
  });
  module.def("watch_every_loop", [] { checked(watch_loops({}, {})); });
  module.def("stop_watching_loops", [] { checked(stop_watching_headers()); });
  module.def("note_no_header",
             [](Code code) { checked(ExtraState::ensure(code))->has_no_header = true; });
}
