// Before 3.14, CPython ends a daemon thread that wants the GIL during shutdown with pthread_exit.
// glibc then unwinds its stack, and our destructors would release objects without the GIL.
//
// The linker routes the unwinding of each of our frames through here, so such a thread stops for
// good at the first of them, as it does by itself in later versions.
#ifdef GUARDJIT_WRAPS_UNWINDING

#include <Python.h>
#include <unistd.h>
#include <unwind.h>

#include "cpython/layouts/objects.h"

extern "C" {

_Unwind_Reason_Code __real___gxx_personality_v0(int, _Unwind_Action, _Unwind_Exception_Class,
                                                _Unwind_Exception*, _Unwind_Context*);

_Unwind_Reason_Code __wrap___gxx_personality_v0(int version, _Unwind_Action actions,
                                                _Unwind_Exception_Class kind,
                                                _Unwind_Exception* exception,
                                                _Unwind_Context* context) {
  while ((actions & _UA_FORCE_UNWIND) && guardjit::is_finalizing()) pause();
  return __real___gxx_personality_v0(version, actions, kind, exception, context);
}
}

#endif
