// What guards read of any object whose type has DLPack's C exchange table.
#pragma once

#include <optional>

#include "guards/dlpack.h"
#include "guards/step.h"

namespace guardjit {

// All that a `Tensor` step compares. The step's constant has these bytes, and
// python/guardjit/guards/tensors.py unpacks them.
struct TensorForm {
  enum Layout : int32_t { kC, kFortran, kStrided };

  int32_t device_type, device_id, rank;
  uint8_t type_code, bits;
  uint16_t lanes;
  Layout layout;

  bool operator==(const TensorForm&) const = default;
  size_t hash() const;
};

// A copy of the latest export of an argument, so that the guards on one tensor share one export. It
// lasts for one lookup, during which no other object can have that argument's address.
struct LastExport {
  static constexpr int32_t kMostAxes = 8;

  LastExport() {}  // The rest is left uninitialised.

  const PyObject* object = nullptr;
  dlpack::Tensor tensor;
  int64_t sizes[kMostAxes], strides[kMostAxes];
};

bool prepare_tensors();

// Null, with no error set, if the type has none that we can use.
dlpack::ExchangeTable* exchange_table(PyTypeObject* type);

// These give nothing for an object that is no tensor, and set an error if its export fails.
std::optional<TensorForm> tensor_form(const Step& step, Borrowed<> object,
                                      LastExport* last = nullptr);
std::optional<bool> tensor_is_writeable(const Step& step, Borrowed<> object);
// For a `Size`, `Stride` or `Address` step. Strides are in bytes.
std::optional<int64_t> tensor_integer(const Step& step, Borrowed<> object, LastExport* last);

TensorForm expected_form(const Step& step);

}  // namespace guardjit
