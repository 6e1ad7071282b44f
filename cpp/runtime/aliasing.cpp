#include "runtime/aliasing.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>

namespace guardjit::runtime {
namespace {

// From this size on, assuming an overlap costs more than reading the table of mappings.
constexpr Word kWorthLookingUp = 1 << 21;

// What lends an array its memory, or null if that is on the process's own heap or stack.
PyObject* foreign_owner(Handle handle) {
  PyObject* owner = handle.is_slot() ? nullptr : handle.object();
  while (owner) {
    if (PyArray_Check(owner)) {
      PyArrayObject* array = reinterpret_cast<PyArrayObject*>(owner);
      if (PyArray_CHKFLAGS(array, NPY_ARRAY_OWNDATA)) return nullptr;
      if (!PyArray_BASE(array)) return owner;
      owner = PyArray_BASE(array);
    } else if (PyMemoryView_Check(owner) && PyMemoryView_GET_BASE(owner)) {
      owner = PyMemoryView_GET_BASE(owner);
    } else {
      return PyBytes_CheckExact(owner) || PyByteArray_CheckExact(owner) ? nullptr : owner;
    }
  }
  return nullptr;
}

// The part of one file that lies behind some addresses.
struct FileRange {
  unsigned major, minor;
  unsigned long inode;
  Word low, high;  // Offsets.
  Word origin;     // The address that offset zero would have.
};

// The parts of files that lie behind one array.
class FileRanges {
 public:
  explicit FileRanges(Span span) : span_(span) {}

  // Takes in a mapping of `file`. False if there is no room for it.
  bool add(Span mapping, FileRange file) {
    const Word low = std::max(mapping.low, span_.low), high = std::min(mapping.high, span_.high);
    if (low >= high) return true;
    if (count_ == ranges_.size()) return false;
    file.low = low - file.origin;
    file.high = high - file.origin;
    ranges_[count_++] = file;
    return true;
  }

  const FileRange* begin() const { return ranges_.data(); }
  const FileRange* end() const { return begin() + count_; }

 private:
  Span span_;
  std::array<FileRange, 8> ranges_{};
  std::size_t count_ = 0;
};

// False if the system does not tell.
bool look_up(FileRanges& first, FileRanges& second) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> table(std::fopen("/proc/self/maps", "re"),
                                                              std::fclose);
  if (!table) return false;
  unsigned long low, high, offset;
  FileRange file{};
  while (std::fscanf(table.get(), "%lx-%lx %*s %lx %x:%x %lu%*[^\n]", &low, &high, &offset,
                     &file.major, &file.minor, &file.inode) == 6) {
    if (!file.major && !file.minor && !file.inode) continue;  // Private and anonymous.
    const Span mapping{static_cast<Word>(low), static_cast<Word>(high)};
    file.origin = static_cast<Word>(low - offset);
    if (!first.add(mapping, file) || !second.add(mapping, file)) return false;
  }
  return std::feof(table.get());
}

bool are_aliases(const FileRange& a, const FileRange& b) {
  const bool same_file = a.major == b.major && a.minor == b.minor && a.inode == b.inode;
  return same_file && a.origin != b.origin && a.low < b.high && b.low < a.high;
}

}  // namespace

bool is_foreign(Handle handle) { return foreign_owner(handle); }

bool may_be_mapped_twice(Access first, Access second) {
  PyObject* const owner = foreign_owner(first.handle());
  if (!owner) return false;
  PyObject* const other = foreign_owner(second.handle());
  if (!other || other == owner) return false;
  const Word sizes[] = {first.layout().bytes(), second.layout().bytes()};
  if (!sizes[0] || !sizes[1]) return false;
  if (std::max(sizes[0], sizes[1]) < kWorthLookingUp) return true;
  FileRanges ours(extent(first.layout())), theirs(extent(second.layout()));
  if (!look_up(ours, theirs)) return true;
  for (const FileRange& a : ours) {
    for (const FileRange& b : theirs) {
      if (are_aliases(a, b)) return true;
    }
  }
  return false;
}

}  // namespace guardjit::runtime
