"""A subinterpreter is refused, and the main one is none the worse."""

import pytest

from oracle import run_script

# This makes the kind that mod_wsgi does, which shares the GIL and may load any extension.
PROGRAM = '''
    import _testcapi
    status = _testcapi.run_in_subinterp("""if True:
        import sys
        try:
            import guardjit
        except ImportError as error:
            print(error, "numpy" in sys.modules, flush=True)
    """)
    import guardjit, numpy as np
    f = guardjit.compile(lambda x: x * 2 + 1, fullgraph=True)
    assert status == 0 and f(np.ones(3))[0] == 3 and guardjit.cache_info(f).compiles == 1
'''


@pytest.mark.parametrize("before", ["pass", "import guardjit"])
def test_importing_in_a_subinterpreter_raises(tmp_path, before):
    pytest.importorskip("_testcapi")
    shown = run_script(tmp_path, f"    {before}{PROGRAM}").stdout
    assert shown.endswith("does not support loading in subinterpreters False\n")
