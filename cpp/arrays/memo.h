// The last result of one pure call in a loop, which serves again while the operands are the same.
//
// Operands are compared by their contents, so it does not matter who else can write to them. A memo
// turns itself off if they keep changing, or if comparing them would take as long as the call.
#pragma once

#include <chrono>
#include <string>

#include "arrays/strided.h"
#include "ownership/native_type.h"

namespace guardjit::runtime {

// `layouts` describes `count` operands, one after the other.
struct Operands {
  const Word* layouts;
  Word count;
};

class Memo : public NativeObject {
 public:
  // Whether it holds the result for these operands. If not, it times the call that follows.
  bool has_result(Operands operands);

  // For a result in memory, whose dense layout follows those of the operands. These need no GIL.
  void keep_bytes(Operands operands);
  void copy_bytes(Operands operands) const;

  // For a result that is an object. Each trip gets a copy, or null with no error set.
  void keep_object(Operands operands, PyObject* result);
  Ref<> copy_object() const;

 private:
  bool keep_key(Operands operands, Word result_bytes);

  std::string key_, bytes_;
  Ref<> object_;
  std::chrono::steady_clock::time_point started_;
  Word credit_ = 4;  // A hit adds two, and a miss takes one.
  bool is_filled_ = false;
};

}  // namespace guardjit::runtime
