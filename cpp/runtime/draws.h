// Random numbers, drawn from the user's own generator under its lock.
#pragma once

#include "random/distribution.h"
#include "runtime/activation.h"

namespace guardjit::runtime {

// Both give false, having drawn nothing, if Python must make the draw: it may have to raise, or to
// wait for the lock.
Word draw_one(Activation* activation, const random::Distribution* distribution, PyObject* generator,
              random::Number* parameters);

// `layouts` describes `count` parameters, and then the results. All are dense.
Word draw_many(Activation* activation, const random::Distribution* distribution,
               PyObject* generator, const Word* layouts, Word count);

}  // namespace guardjit::runtime
