// Makes it safe to run Python code while an object is being freed.
#pragma once

namespace guardjit {

// Before 3.13, a store to a class frees the old value first, and only then drops the caches that
// point to it. Whatever runs in between, such as another thread, gets the dying object from them.
// Nothing tells which class that is, so this drops the caches of all that can change. It runs no
// Python. False with an error set.
bool drop_type_caches();

}  // namespace guardjit
