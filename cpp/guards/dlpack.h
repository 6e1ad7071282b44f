// The parts of DLPack's binary interface, major version 1, that guards read.
#pragma once

#include <cstdint>

namespace guardjit::dlpack {

inline constexpr uint32_t kMajorVersion = 1;
inline constexpr char kAttributeName[] = "__dlpack_c_exchange_api__";
inline constexpr char kCapsuleName[] = "dlpack_exchange_api";
inline constexpr uint64_t kReadOnlyFlag = 1;

struct Tensor {
  void* data;
  int32_t device_type, device_id;
  int32_t rank;
  uint8_t type_code, bits;
  uint16_t lanes;
  const int64_t* sizes;
  const int64_t* strides;  // In elements. Null means C order.
  uint64_t byte_offset;
};

struct OwnedTensor {
  uint32_t major, minor;
  void* owner;
  void (*release)(OwnedTensor*);  // May be null.
  uint64_t flags;
  Tensor tensor;
};

// It lives as long as the process. Its functions give 0, or else set a Python error.
struct ExchangeTable {
  uint32_t major, minor;
  ExchangeTable* older;  // The same for an earlier major version, or null.
  void* allocate;
  int (*export_owned)(void* object, OwnedTensor** out);
  void* import_owned;
  int (*export_borrowed)(void* object, Tensor* out);  // May be null.
};

}  // namespace guardjit::dlpack
