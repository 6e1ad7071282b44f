// The Python bindings of the guards and the cache. python/guardjit/_cache.pyi documents it.
#include "cache/casters.h"

#include "cache/arguments.h"
#include "cache/call.h"
#include "cache/dispatcher.h"
#include "cache/extra_state.h"
#include "cache/hook_entry.h"
#include "cache/module.h"
#include "cache/recheck.h"
#include "cpython/code_objects.h"
#include "cpython/collector.h"
#include "cpython/interrupts.h"
#include "cpython/layouts/type_caches.h"
#include "cpython/tracing.h"
#include "guards/arrays.h"
#include "guards/reads.h"
#include "guards/tensors.h"

namespace py = pybind11;

namespace guardjit {
namespace {

using Code = Ref<PyCodeObject>;

std::span<PyObject* const> items_of(const py::tuple& tuple) {
  return {PySequence_Fast_ITEMS(tuple.ptr()), tuple.size()};
}

py::tuple tuple_of(std::span<PyObject* const> items) {
  py::tuple tuple(items.size());
  for (size_t i = 0; i < items.size(); ++i) tuple[i] = py::handle(items[i] ? items[i] : Py_None);
  return tuple;
}

Inputs inputs_for(const GuardProgram& program, py::handle function, const py::tuple& arguments) {
  if (arguments.size() != program.argument_count()) {
    throw py::value_error("the guards expect another number of arguments");
  }
  return {function.ptr(), items_of(arguments)};
}

Step make_step(std::string_view name, py::handle constant, int64_t number) {
  const auto* op = std::find_if(std::begin(kOps), std::end(kOps),
                                [&](const OpInfo& each) { return each.name == name; });
  if (op == std::end(kOps)) throw py::value_error("unknown guard op " + std::string(name));
  Step step;
  step.op = static_cast<Op>(op - kOps);
  step.constant = constant.ptr();
  step.number = number;
  return step;
}

Ref<GuardProgram> make_program(size_t argument_count, const py::list& rows,
                               std::vector<int64_t> forwards) {
  std::vector<Step> steps;
  py::tuple constants(rows.size());
  for (py::handle each : rows) {
    const auto row = each.cast<py::tuple>();
    constants[steps.size()] = row[1];
    Step step = make_step(row[0].cast<std::string_view>(), row[1], row[2].cast<int64_t>());
    step.first = row[3].cast<uint32_t>();
    step.second = row[4].cast<uint32_t>();
    step.absent = row[5].cast<bool>();
    steps.push_back(step);
  }
  return checked(GuardProgram::make(argument_count, std::move(steps), retain(constants.ptr()),
                                    std::move(forwards)));
}

// A compiler reads through the same code as the guards that will check its work.
Ref<> read_now(std::string_view name, py::handle constant, int64_t number, py::handle first,
               py::handle second, py::handle absent) {
  Step step = make_step(name, constant, number);
  if (info(step.op).result != Bank::kObject || !has_fitting_constant(step)) {
    throw py::value_error("not a read of an object");
  }
  hash_expected(step);
  if (Ref<> value = read_object(step, first.ptr(), second.ptr())) return value;
  checked(error_means_absent(step));
  PyErr_Clear();
  return retain(absent.ptr());
}

// None if there is nothing to read.
template <typename Value>
std::optional<Value> checked_read(std::optional<Value> value) {
  checked(value || !PyErr_Occurred());
  return value;
}

void bind_arrays(py::module_& module) {
  module.def("array_form", [](py::handle object) {
    if (PyArrayObject* array = as_array(object.ptr())) return array_form(array);
    throw py::type_error("not an array");
  });
  module.def("is_tensor",
             [](py::handle object) { return exchange_table(Py_TYPE(object.ptr())) != nullptr; });
  module.def("tensor_form", [](py::handle object) {
    const std::optional<TensorForm> form = checked_read(tensor_form(Step(), object.ptr()));
    if (!form) throw py::buffer_error("its export failed");
    return py::bytes(reinterpret_cast<const char*>(&*form), sizeof *form);
  });
  module.def("is_writeable",
             [](py::handle object) { return checked_read(read_writeable(Step(), object.ptr())); });
  module.def("read_integer",
             [](std::string_view name, py::str attribute, int64_t axis, py::handle object) {
               return checked_read(read_integer(make_step(name, attribute, axis), object.ptr()));
             });
}

void bind_guards(py::module_& module) {
  checked(NativeType<GuardProgram>::define("guardjit._cache.GuardProgram"));
  NativeClass<GuardProgram>(module, "GuardProgram")
      .method("first_failure", [](Ref<GuardProgram> self, py::handle function, py::tuple values) {
        const Unhooked unhooked;
        return checked(self->first_failure(inputs_for(*self.get(), function, values)));
      });
  py::dict banks;
  for (const OpInfo& op : kOps) banks[py::cast(op.name)] = static_cast<int>(op.result);
  module.attr("RESULT_BANKS") = banks;
  module.attr("RECHECK") = GuardProgram::kRecheck;
  module.def("load_numpy", [] { checked(load_numpy_types()); });
  module.def("make_program", make_program);
  module.def("read", read_now);
}

template <typename T>
void add_counter(NativeClass<T>& type, const char* name, Counter T::* counter) {
  type.property(
      name, [counter](Ref<T> self) { return (self.get()->*counter).get(); },
      [counter](Ref<T> self, int64_t value) { (self.get()->*counter).set(value); });
}

void bind_callers(py::module_& module) {
  checked(NativeType<CallStats>::define("guardjit._cache.CallStats"));
  NativeClass<CallStats> stats(module, "CallStats");
  add_counter(stats, "hits", &CallStats::hits);
  add_counter(stats, "misses", &CallStats::misses);
  add_counter(stats, "compiles", &CallStats::compiles);
  add_counter(stats, "fallbacks", &CallStats::fallbacks);
  add_counter(stats, "invalidations", &CallStats::invalidations);
  add_counter(stats, "traced", &CallStats::traced);
  add_counter(stats, "held", &CallStats::held);
  add_counter(stats, "warned", &CallStats::warned);
  stats.method("reset", [](Ref<CallStats> self) { self->reset(); });
  module.def("reset_stats", [] { CallStats::all.for_each([](CallStats& each) { each.reset(); }); });

  checked(NativeType<Client>::define("guardjit._cache.Client", Py_TPFLAGS_BASETYPE));
  NativeClass<Client>(module, "Client")
      .property("tag", [](Ref<Client> self) { return self->tag; })
      .property("transparent", [](Ref<Client> self) { return self->transparent; })
      .method("_open", [](Ref<Client> self, uint64_t tag, bool transparent, int64_t max_entries,
                          int64_t after, std::optional<Ref<Client>> nested) {
        self->tag = tag;
        self->transparent = transparent;
        self->max_entries = max_entries;
        self->after = after;
        self->nested = nested.value_or(Ref<Client>());
      });
}

void open_entry(Ref<Entry> self, Code code, Ref<GuardProgram> program, Ref<> callable, bool pending,
                Ref<CallStats> stats, bool charged, std::string title, std::string guards) {
  if (self->program() || program->argument_count() != parameter_count(code)) {
    throw py::value_error("an entry is opened once, with guards for its own code");
  }
  if (callable.get() == Py_None) callable.reset();
  self->open(code,
             {program, callable, pending, stats, charged, std::move(title), std::move(guards)});
  stats->compiles.add();
}

void bind_entries(py::module_& module) {
  checked(NativeType<Entry>::define("guardjit._cache.Entry", Py_TPFLAGS_BASETYPE));
  NativeClass<Entry>(module, "Entry")
      .property("valid", [](Ref<Entry> self) { return self->valid(); })
      .property("hits", [](Ref<Entry> self) { return self->hits().get(); })
      .property("_last_used", [](Ref<Entry> self) { return self->last_used.get(); })
      .property("_cause", [](Ref<Entry> self) { return py::bytes(self->cause()); })
      .property("_callable", [](Ref<Entry> self) { return retain(self->callable().get()); })
      .property("_program", [](Ref<Entry> self) { return retain(self->program().get()); })
      .method("_open", open_entry)
      .method("_resolve",
              [](Ref<Entry> self, Ref<> callable) {
                self->resolve(callable.get() == Py_None ? Ref<>() : std::move(callable));
              })
      .method("_kill", [](Ref<Entry> self, const std::string& cause, bool invalidated) {
        if (!self->kill(cause.c_str())) return false;
        self->stats()->invalidations.add(invalidated);
        return true;
      });
}

py::object find_entry(Ref<EntryList> self, py::handle function, const py::tuple& arguments) {
  const Ref<Table> table = self->table();
  if (!table) return py::none();
  const Inputs inputs = inputs_for(*table->entries()[0]->program(), function, arguments);
  const Unhooked unhooked;
  std::vector<PyObject*> storage(table->most_forwards());
  RefStack forwarded(storage.data());
  Ref<Entry> entry;
  checked(table->find(inputs, entry, forwarded) != Verdict::kError);
  if (!entry) return py::none();
  return py::make_tuple(entry, tuple_of(forwarded.view()));
}

void bind_entry_lists(py::module_& module) {
  checked(NativeType<Table>::define("guardjit._cache.Table"));
  checked(NativeType<EntryList>::define("guardjit._cache.EntryList", Py_TPFLAGS_BASETYPE));
  NativeClass<EntryList> entry_list(module, "EntryList");
  add_counter(entry_list, "pause", &EntryList::pause);
  entry_list.property("tag", [](Ref<EntryList> self) { return self->tag(); })
      .property("code", [](Ref<EntryList> self) { return self->code(); })
      .method("_open",
              [](Ref<EntryList> self, Code code, uint64_t tag, bool owned) {
                checked(self->open(code, tag));
                return checked(checked(ExtraState::ensure(code))->add(self, owned));
              })
      .method("entries",
              [](Ref<EntryList> self) {
                const Ref<Table> table = self->table();
                auto entries = table ? table->entries() : std::vector<Ref<Entry>>();
                std::erase_if(entries, [](const Ref<Entry>& entry) { return !entry->valid(); });
                return entries;
              })
      .method("add",
              [](Ref<EntryList> self, Ref<Entry> entry) {
                entry->last_used.set(self->clock.add());
                checked(self->refresh(entry));
              })
      .method("refresh", [](Ref<EntryList> self) { checked(self->refresh()); })
      .method("drop_all", [](Ref<EntryList> self, const char* cause) { self->drop_all(cause); })
      .method("find", find_entry);
}

void bind_extra_state(py::module_& module) {
  using State = Ref<ExtraState>;
  checked(NativeType<ExtraState>::define("guardjit._cache.ExtraState") && ExtraState::prepare());
  NativeClass<ExtraState> state(module, "ExtraState");
  add_counter(state, "calls", &ExtraState::calls);
  state.property("stats", [](State self) { return self->stats; })
      .property("continuations", [](State self) { return self->continuations; })
      .method("entry_list", [](State self, uint64_t tag) { return self->entry_list(tag); })
      .method("entry_lists", [](State self) { return self->entry_lists(); })
      .method("detach", [](State self) { self->attachment.exchange({}); });
  module.def("extra_state", [](Code code) { return retain(ExtraState::find(code)); });
  module.def("extra_states", ExtraState::all);
  module.def("attachment", [](Code code) { return attachment_of(code); });
  module.def("attach", [](Code code, Ref<> offered) {
    SharedRef<>& attachment = checked(ExtraState::ensure(code))->attachment;
    while (!attachment.replace({}, offered)) {
      if (Ref<> present = attachment.load()) return present;
    }
    return offered;
  });
  module.def("link_continuation", [](Code original, Code continuation) {
    checked(ExtraState::ensure(continuation))->hidden = true;
    const Ref<> link = checked(steal(PyWeakref_NewRef(continuation.object(), nullptr)));
    const ExtraState* linked = checked(ExtraState::ensure(original));
    checked(PyList_Append(linked->continuations.get(), link.get()) == 0);
  });
  module.def("hide_from_hook", [](Code code) { checked(ExtraState::ensure(code))->hidden = true; });
  module.def("skip", [](Code code) {
    ExtraState* skipped = checked(ExtraState::ensure(code));
    skipped->skipped = skipped->hidden = true;
  });
  module.def("is_skipped", [](Code code) {
    const ExtraState* found = ExtraState::find(code);
    return found && found->skipped;
  });
}

// None if the call does not fit the signature.
py::object bind_call(Ref<PyFunctionObject> function, const py::tuple& values, py::tuple keywords) {
  if (keywords.size() > values.size()) throw py::value_error("more names than values");
  const Code code = retain(reinterpret_cast<PyCodeObject*>(function->func_code));
  std::vector<PyObject*> storage(parameter_count(code));
  RefStack bound(storage.data());
  const Passed passed{items_of(values).data(), values.size() - keywords.size(), keywords.ptr()};
  if (bind_arguments(function, code, passed, bound)) return tuple_of(bound.view());
  checked(!PyErr_Occurred());
  return py::none();
}

void bind_entry_points(py::module_& module) {
  using Self = Ref<Dispatcher>;
  checked(Dispatcher::define_type() && define_recheck_type() && prepare_frame_hook(offer_frame));
  NativeClass<Dispatcher>(module, "Dispatcher")
      .property("_client", [](Self self) { return retain(self->client().get()); })
      .property("_stats", [](Self self) { return retain(self->stats().get()); });
  module.def("make_dispatcher",
             [](Ref<PyFunctionObject> f, Ref<Client> client, Ref<EntryList> initial_list) {
               return checked(Dispatcher::make(f, client, initial_list));
             });
  module.def("bind", bind_call);
  module.def("set_auto_client", [](std::optional<Ref<Client>> client) {
    set_auto_client(client.value_or(Ref<Client>()));
  });
  module.def("hook_is_outermost", frame_hook_is_outermost);
}

void bind_switches(py::module_& module) {
  module.def("set_switches", [](bool disable, bool under_trace) {
    switches.disable = disable;
    switches.under_trace = under_trace;
  });
  module.def("lines_are_traced", [](Code code) { return lines_are_traced(code); });
  module.def("add_disabled", [](int change) { return thread_context.disabled += change; });
  module.def("add_frozen", [](int change) { return thread_context.frozen += change; });
  module.def("call_unhooked", [](py::function function, py::args arguments) {
    const Unhooked unhooked;
    return function(*arguments);
  });
  module.def("call_finalizer", [](py::function function, py::args arguments) {
    const Unhooked unhooked;
    if (is_finalizing()) return;
    if (!drop_type_caches()) throw py::error_already_set();
    function(*arguments);
  });
  module.def("freeze_objects", [](py::tuple young, py::tuple for_now, py::tuple for_good) {
    freeze_objects(items_of(young), items_of(for_now), items_of(for_good));
  });
  module.def("thaw_objects", thaw_objects);
  module.def("drop_type_caches", [] {
    if (!is_finalizing() && !drop_type_caches()) throw py::error_already_set();
  });
  module.def("live_counts", [](bool everything) {
    py::dict counts;
    for (size_t kind = 0; kind < kKinds.size(); ++kind) {
      if (everything || !kKinds[kind].outlives_reset)
        counts[kKinds[kind].name] = live_counts[kind].get();
    }
    return counts;
  });
}

// Gives the callback each frame that begins a line or is returned to, and None when a compiler
// begins. Unlike sys.settrace, this leaves no mark on frames, so they can still enter compiled
// code.
int report_line(PyObject* callback, PyFrameObject* frame, int event, PyObject*) {
  static thread_local bool was_compiling = false;
  const bool is_compiling = thread_context.unhooked > 0;
  if (std::exchange(was_compiling, is_compiling) && is_compiling) return 0;
  Ref<> running = retain(is_compiling ? Py_None : reinterpret_cast<PyObject*>(frame));
  if (!is_compiling && event == PyTrace_RETURN) {
    running = steal(reinterpret_cast<PyObject*>(PyFrame_GetBack(frame)));
  }
  const Unhooked unhooked;
  return !running || steal(PyObject_CallOneArg(callback, running.get())) ? 0 : -1;
}

void trace_lines(py::handle callback) {
  const bool is_on = !callback.is_none();
  PyEval_SetTrace(is_on ? report_line : nullptr, is_on ? callback.ptr() : nullptr);
}

void bind_interrupts(py::module_& module) {
  module.attr("Interrupted") = py::handle(checked(prepare_interrupts()).get());
  module.def("call_deferring_interrupts", [](py::function function, py::args arguments) {
    const Unhooked unhooked;
    return checked(call_deferring_interrupts(function.ptr(), arguments.ptr()));
  });
  module.def("check_interrupts", [] { checked(check_interrupts()); });
}

}  // namespace
}  // namespace guardjit

void guardjit::bind_cache(py::module_& module) {
  checked(prepare_tensors());
  bind_guards(module);
  bind_arrays(module);
  bind_callers(module);
  bind_entries(module);
  bind_entry_lists(module);
  bind_extra_state(module);
  bind_entry_points(module);
  bind_switches(module);
  bind_interrupts(module);
  module.def("trace_lines", trace_lines);
}
