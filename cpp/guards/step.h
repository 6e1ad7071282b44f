// One instruction of a guard program: a read into a register, or a check of registers.
#pragma once

#include <cstdint>
#include <string_view>

#include "guards/inline_cache.h"
#include "ownership/ref.h"

namespace guardjit {

enum class Bank : uint8_t { kNone, kObject, kInteger };

// Name, the banks of two operands, and the bank of the result. A check has no result.
// clang-format off
#define GUARDJIT_OPS(OP)                                                                          \
  OP(Constant,      None,    None,    Object)  /* constant */                                     \
  OP(Referent,      None,    None,    Object)  /* constant() */                                   \
  OP(Attribute,     Object,  None,    Object)  /* getattr(first, constant) */                     \
  OP(OwnAttribute,  Object,  None,    Object)  /* ...from the instance's dict or slots alone */   \
  OP(TypeAttribute, Object,  None,    Object)  /* ...from the MRO of the class `first` */         \
  OP(Item,          Object,  None,    Object)  /* first[constant] */                              \
  OP(ItemAt,        Object,  Object,  Object)  /* first[second] */                                \
  OP(StoredItem,    Object,  None,    Object)  /* first[constant], ignoring overrides */          \
  OP(StoredItemAt,  Object,  Object,  Object)  /* first[second], ignoring overrides */            \
  OP(Global,        Object,  None,    Object)  /* the global or builtin that a function sees */   \
  OP(Type,          Object,  None,    Object)                                                     \
  OP(Storage,       Object,  None,    Object)  /* first.__dict__ if it was made, else first */    \
  OP(Code,          Object,  None,    Object)                                                     \
  OP(Defaults,      Object,  None,    Object)                                                     \
  OP(KwDefaults,    Object,  None,    Object)                                                     \
  OP(Globals,       Object,  None,    Object)                                                     \
  OP(ClosureCell,   Object,  None,    Object)  /* first.__closure__[number] */                    \
  OP(Contents,      Object,  None,    Object)  /* first.cell_contents */                          \
  OP(MethodSelf,    Object,  None,    Object)                                                     \
  OP(MethodFunction, Object, None,    Object)                                                     \
  OP(Apply,         Object,  None,    Object)  /* constant(first); `number`: it is pure */        \
  OP(ApplyToAll,    Object,  None,    Object)  /* constant(*first) */                             \
  OP(Tuple,         None,    None,    Object)  /* a tuple of the registers listed */              \
  OP(Box,           Integer, None,    Object)  /* `first` as an int */                            \
  OP(Literal,       None,    None,    Integer) /* number */                                       \
  OP(Integer,       Object,  None,    Integer) /* operator.index(first) */                        \
  OP(Length,        Object,  None,    Integer)                                                    \
  OP(StoredLength,  Object,  None,    Integer)                                                    \
  OP(Size,          Object,  None,    Integer) /* first.shape[number] */                          \
  OP(Stride,        Object,  None,    Integer) /* first.strides[number] */                        \
  OP(Address,       Object,  None,    Integer) /* of the first element of an array or tensor */   \
  OP(Add,           Integer, Integer, Integer)                                                    \
  OP(Subtract,      Integer, Integer, Integer)                                                    \
  OP(Multiply,      Integer, Integer, Integer)                                                    \
  OP(FloorDivide,   Integer, Integer, Integer)                                                    \
  OP(Modulo,        Integer, Integer, Integer)                                                    \
  OP(Minimum,       Integer, Integer, Integer)                                                    \
  OP(Maximum,       Integer, Integer, Integer)                                                    \
  OP(And,           Integer, Integer, Integer)                                                    \
  OP(Or,            Integer, Integer, Integer)                                                    \
  OP(ShiftLeft,     Integer, Integer, Integer)                                                    \
  OP(ShiftRight,    Integer, Integer, Integer)                                                    \
  OP(BitLength,     Integer, None,    Integer)                                                    \
  OP(Is,            Object,  None,    None)    /* first is constant */                            \
  OP(IsReferent,    Object,  None,    None)    /* first is constant() */                          \
  OP(TypeIs,        Object,  None,    None)    /* type(first) is constant */                      \
  OP(TypeIsReferent, Object, None,    None)    /* type(first) is constant() */                    \
  OP(Value,         Object,  None,    None)    /* first matches the pattern `constant` */         \
  OP(Keys,          Object,  None,    None)    /* tuple(first) matches the pattern */             \
  OP(Equal,         Object,  None,    None)    /* first == constant */                            \
  OP(Array,         Object,  None,    None)    /* dtype `constant`, and form `number` */          \
  OP(Tensor,        Object,  None,    None)    /* see guards/tensors.h */                         \
  OP(Writeable,     Object,  None,    None)    /* first.flags.writeable == number */              \
  OP(Same,          Object,  Object,  None)    /* (first is second) == number */                  \
  OP(Distinct,      None,    None,    None)    /* no two of the registers listed are the same */  \
  OP(Environment,   None,    None,    None)    /* see guards/environment.h */                     \
  OP(NumberIs,      Integer, None,    None)    /* first == number */                              \
  OP(NumbersEqual,  Integer, Integer, None)                                                       \
  OP(NumbersDiffer, Integer, Integer, None)                                                       \
  OP(Less,          Integer, Integer, None)                                                       \
  OP(LessEqual,     Integer, Integer, None)
// clang-format on

enum class Op : uint8_t {
#define GUARDJIT_ENUMERATOR(name, first, second, result) k##name,
  GUARDJIT_OPS(GUARDJIT_ENUMERATOR)
#undef GUARDJIT_ENUMERATOR
};

struct OpInfo {
  std::string_view name;
  Bank first, second, result;
};

inline constexpr OpInfo kOps[] = {
#define GUARDJIT_INFO(name, first, second, result) \
  {#name, Bank::k##first, Bank::k##second, Bank::k##result},
    GUARDJIT_OPS(GUARDJIT_INFO)
#undef GUARDJIT_INFO
};

inline const OpInfo& info(Op op) { return kOps[static_cast<size_t>(op)]; }

struct Step {
  Op op = Op::kLiteral;
  // Turns a read into a check that there is nothing to read. It then has no result.
  bool absent = false;
  // Whether `hash` is what `hash_of_found` gives for everything that passes.
  bool keyed = false;
  // Registers. Results take the next free register of their bank, so equal prefixes of two
  // programs fill the same registers with the same things.
  uint32_t first = 0, second = 0, result = 0;
  int64_t number = 0;
  Borrowed<> constant;
  size_t hash = 0;  // For a read by name, that of its name.
  mutable InlineCache cache;
};

}  // namespace guardjit
