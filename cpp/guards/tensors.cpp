#include "guards/tensors.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <type_traits>

#include "guards/integers.h"
#include "guards/patterns.h"

namespace guardjit {
namespace {

static_assert(sizeof(TensorForm) == 20 && std::has_unique_object_representations_v<TensorForm>);

PyObject* attribute_name = nullptr;

struct Release {
  void operator()(dlpack::OwnedTensor* owned) const {
    if (owned->release) owned->release(owned);
  }
};
using Owned = std::unique_ptr<dlpack::OwnedTensor, Release>;

const dlpack::ExchangeTable* table_of(const Step& step, Borrowed<> object) {
  PyTypeObject* type = Py_TYPE(object.get());
  return step.cache.of_type(type, [&] { return exchange_table(type); });
}

Owned export_owned(const dlpack::ExchangeTable& table, Borrowed<> object) {
  dlpack::OwnedTensor* owned = nullptr;
  if (!table.export_owned || table.export_owned(object.get(), &owned) != 0) return {};
  return Owned(owned);
}

void remember(Borrowed<> object, const dlpack::Tensor& tensor, LastExport* last) {
  if (last == nullptr || tensor.rank > LastExport::kMostAxes) return;
  last->object = object.get();
  last->tensor = tensor;
  last->tensor.sizes = last->sizes;
  last->tensor.strides = tensor.strides ? last->strides : nullptr;
  for (int32_t axis = 0; axis < tensor.rank; ++axis) {
    last->sizes[axis] = tensor.sizes[axis];
    if (tensor.strides) last->strides[axis] = tensor.strides[axis];
  }
}

// `read` must run no Python: the sizes and strides that it sees belong to the object.
template <typename Read>
std::invoke_result_t<Read, dlpack::Tensor> read_tensor(const Step& step, Borrowed<> object,
                                                       LastExport* last, Read read) {
  if (last && last->object == object.get()) return read(last->tensor);
  const dlpack::ExchangeTable* table = table_of(step, object);
  if (table == nullptr) return {};
  if (table->export_borrowed) {
    dlpack::Tensor tensor;
    if (table->export_borrowed(object.get(), &tensor) != 0) return {};
    return remember(object, tensor, last), read(tensor);
  }
  const Owned owned = export_owned(*table, object);
  if (!owned) return {};
  return remember(object, owned->tensor, last), read(owned->tensor);
}

// As in NumPy, the stride of an axis of size 1 does not count.
bool is_dense(const dlpack::Tensor& tensor, int32_t fastest_axis, int32_t direction) {
  uint64_t expected = 1;
  for (int32_t n = 0, axis = fastest_axis; n < tensor.rank; ++n, axis += direction) {
    if (tensor.sizes[axis] != 1 && static_cast<uint64_t>(tensor.strides[axis]) != expected) {
      return false;
    }
    expected *= static_cast<uint64_t>(tensor.sizes[axis]);
  }
  return true;
}

TensorForm::Layout layout_of(const dlpack::Tensor& tensor) {
  if (!tensor.strides || is_dense(tensor, tensor.rank - 1, -1) ||
      std::count(tensor.sizes, tensor.sizes + tensor.rank, 0) > 0) {
    return TensorForm::kC;
  }
  return is_dense(tensor, 0, 1) ? TensorForm::kFortran : TensorForm::kStrided;
}

// Nothing if an element is not a whole number of bytes.
std::optional<int64_t> byte_stride(const dlpack::Tensor& tensor, int64_t axis) {
  const int64_t bits = int64_t{tensor.bits} * tensor.lanes;
  if (bits % 8 != 0) return {};
  if (tensor.strides) return checked_multiply(tensor.strides[axis], bits / 8);
  std::optional<int64_t> stride = bits / 8;
  for (int64_t later = axis + 1; stride && later < tensor.rank; ++later) {
    stride = checked_multiply(*stride, tensor.sizes[later]);
  }
  return stride;
}

}  // namespace

size_t TensorForm::hash() const {
  const size_t dtype = size_t{type_code} << 24 | size_t{bits} << 16 | lanes;
  const size_t device = combine_hashes(device_type, device_id);
  return combine_hashes(combine_hashes(dtype, device), 4 * static_cast<size_t>(rank) + layout);
}

bool prepare_tensors() {
  return (attribute_name = PyUnicode_InternFromString(dlpack::kAttributeName)) != nullptr;
}

dlpack::ExchangeTable* exchange_table(PyTypeObject* type) {
  const Ref<> capsule = type_attribute(type, attribute_name);
  if (!PyCapsule_IsValid(capsule.get(), dlpack::kCapsuleName)) return nullptr;
  auto* table = static_cast<dlpack::ExchangeTable*>(
      PyCapsule_GetPointer(capsule.get(), dlpack::kCapsuleName));
  while (table && table->major != dlpack::kMajorVersion) table = table->older;
  return table;
}

std::optional<TensorForm> tensor_form(const Step& step, Borrowed<> object, LastExport* last) {
  return read_tensor(step, object, last, [](const dlpack::Tensor& tensor) {
    return std::optional(TensorForm{tensor.device_type, tensor.device_id, tensor.rank,
                                    tensor.type_code, tensor.bits, tensor.lanes,
                                    layout_of(tensor)});
  });
}

std::optional<bool> tensor_is_writeable(const Step& step, Borrowed<> object) {
  const dlpack::ExchangeTable* table = table_of(step, object);
  const Owned owned = table ? export_owned(*table, object) : Owned();
  if (!owned) return {};
  return !(owned->flags & dlpack::kReadOnlyFlag);
}

std::optional<int64_t> tensor_integer(const Step& step, Borrowed<> object, LastExport* last) {
  return read_tensor(
      step, object, last, [&](const dlpack::Tensor& tensor) -> std::optional<int64_t> {
        if (step.op == Op::kAddress) {
          return static_cast<int64_t>(reinterpret_cast<uintptr_t>(tensor.data) +
                                      tensor.byte_offset);
        }
        const int64_t axis = step.number < 0 ? step.number + tensor.rank : step.number;
        if (axis < 0 || axis >= tensor.rank) return {};
        return step.op == Op::kSize ? tensor.sizes[axis] : byte_stride(tensor, axis);
      });
}

TensorForm expected_form(const Step& step) {
  TensorForm form;
  std::memcpy(&form, PyBytes_AS_STRING(step.constant.get()), sizeof form);
  return form;
}

}  // namespace guardjit
