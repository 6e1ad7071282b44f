// The Python object of a plan: a callable that runs it.
#pragma once

#include <memory>

#include "runtime/plan.h"

namespace guardjit::runtime {

// Makes the type. Null with an error set.
Ref<> make_plan_type();

// The object has the attributes of `details`. Null with an error set.
Ref<> wrap_plan(std::unique_ptr<Plan> plan, Ref<> details);

// While set, the plans that this thread calls give way to `substitute(plan)`.
void substitute_plans(Ref<> substitute);

}  // namespace guardjit::runtime
