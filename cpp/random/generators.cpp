#include "random/generators.h"

#include <cstring>

#include "ownership/ref.h"

namespace guardjit::random {
namespace {

Ref<> attribute(PyObject* object, const char* name) {
  Ref<> found = object ? steal(PyObject_GetAttrString(object, name)) : Ref<>();
  if (!found) PyErr_Clear();
  return found;
}

template <typename State>
bool has_numpys_layout(PyObject* generator) {
  if (Py_TYPE(generator)->tp_basicsize != sizeof(State)) return false;
  const auto& state = *reinterpret_cast<State*>(generator);
  const Ref<> source = attribute(generator, "_bit_generator");
  if (!source || source.get() != state.bit_generator) return false;
  const Ref<> capsule = attribute(source.get(), "capsule");
  return attribute(source.get(), "lock").get() == state.lock &&
         PyCapsule_IsValid(capsule.get(), "BitGenerator") &&
         std::memcmp(PyCapsule_GetPointer(capsule.get(), "BitGenerator"), &state.bits,
                     sizeof state.bits) == 0;
}

// The last item of the state is the position.
bool has_twisters_layout(PyObject* generator) {
  if (Py_TYPE(generator)->tp_basicsize != sizeof(Twister)) return false;
  const auto& state = *reinterpret_cast<Twister*>(generator);
  const Ref<> items = steal(PyObject_CallMethod(generator, "getstate", nullptr));
  bool same = items && PyTuple_Check(items.get()) && Py_SIZE(items.get()) == Twister::kWords + 1;
  for (int i = 0; same && i <= Twister::kWords; ++i) {
    const long long item = PyLong_AsLongLong(PyTuple_GET_ITEM(items.get(), i));
    same = i < Twister::kWords ? item == state.words[i] : item == state.position;
  }
  PyErr_Clear();
  return same;
}

}  // namespace

void Twister::advance() {
  using Four = std::uint32_t __attribute__((vector_size(16)));
  constexpr int kLag = 397, kFront = kWords - kLag;
  const auto twist = [](auto word, auto following, auto lagging) {
    const auto joined = (word & 0x80000000u) | (following & 0x7fffffffu);
    return lagging ^ joined >> 1 ^ (-(joined & 1u) & 0x9908b0dfu);
  };
  const auto four = [this](int at) {
    Four loaded;
    std::memcpy(&loaded, words + at, sizeof loaded);
    return loaded;
  };
  const auto renew = [&](int at, int stop, int lag) {
    for (; at + 4 <= stop; at += 4) {
      const Four fresh = twist(four(at), four(at + 1), four(at + lag));
      std::memcpy(words + at, &fresh, sizeof fresh);
    }
    for (; at < stop; ++at) words[at] = twist(words[at], words[at + 1], words[at + lag]);
  };
  renew(0, kFront, kLag);
  renew(kFront, kWords - 1, -kFront);
  words[kWords - 1] = twist(words[kWords - 1], words[0], words[kLag - 1]);
  position = 0;
}

bool has_known_layout(Family family, PyObject* generator) {
  if (family == Family::kTwister) return has_twisters_layout(generator);
  if (family == Family::kGenerator) return has_numpys_layout<Generator>(generator);
  const auto& state = *reinterpret_cast<RandomState*>(generator);
  return has_numpys_layout<RandomState>(generator) && state.own_bits == &state.bits;
}

}  // namespace guardjit::random
