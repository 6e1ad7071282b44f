// Whether two arrays share memory. Their addresses settle that only if no page is mapped twice.
#pragma once

#include "arrays/strided.h"
#include "runtime/activation.h"

namespace guardjit::runtime {

// Reads the words: a handle, then a layout.
class Access {
 public:
  explicit Access(const Word* words) : words_(words) {}

  Handle handle() const { return Handle(words_[0]); }
  Strided layout() const { return Strided(words_ + 1); }
  const Word* end() const { return layout().end(); }

 private:
  const Word* words_;
};

// Whether the memory is not NumPy's or Python's own, so that another process may share it.
bool is_foreign(Handle handle);

// False only if no byte of one is also in the other under another address, as it can be in two
// mappings of one file. Needs no GIL.
bool may_be_mapped_twice(Access first, Access second);

}  // namespace guardjit::runtime
