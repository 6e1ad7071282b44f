// RandomState's binomial distribution, whose stream is frozen while Generator's has been mended.
#pragma once

#include "random/generators.h"

namespace guardjit::random {

std::int64_t legacy_binomial(bitgen_t* bits, std::int64_t trials, double chance);

}  // namespace guardjit::random
