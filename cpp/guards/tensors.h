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

bool prepare_tensors();

// Null, with no error set, if the type has none that we can use.
dlpack::ExchangeTable* exchange_table(PyTypeObject* type);

// These give nothing for an object that is no tensor, and set an error if its export fails.
std::optional<TensorForm> tensor_form(const Step& step, Borrowed<> object);
std::optional<bool> tensor_is_writeable(const Step& step, Borrowed<> object);
// For a `Size`, `Stride` or `Address` step. Strides are in bytes.
std::optional<int64_t> tensor_integer(const Step& step, Borrowed<> object);

TensorForm expected_form(const Step& step);

}  // namespace guardjit
