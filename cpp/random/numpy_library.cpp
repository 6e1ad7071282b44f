#include "random/numpy_library.h"

#include <dlfcn.h>

namespace guardjit::random {

bool load_numpy(const char* path) {
  static const bool is_loaded = [path] {
    void* const library = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
    bool found = library;
#define GUARDJIT_LOAD(name) \
  found = found &&          \
          (numpy.name = reinterpret_cast<decltype(numpy.name)>(dlsym(library, "random_" #name)));
    GUARDJIT_NUMPY_DISTRIBUTIONS(GUARDJIT_LOAD)
#undef GUARDJIT_LOAD
    return found;
  }();
  return is_loaded;
}

const Distribution* find_distribution(std::string_view name) {
  for (const auto table : {generator_distributions, legacy_distributions, twister_distributions}) {
    for (const Distribution& distribution : table()) {
      if (distribution.name == name) return &distribution;
    }
  }
  return nullptr;
}

}  // namespace guardjit::random
