"""`%load_ext guardjit` in a real IPython kernel, reached by sockets in the test's own folder."""

import sys

import pytest

SETUP = """
import sys, time, guardjit
def is_compiled(code):
    return any(hasattr(entry._callable, "dump") for entry in guardjit.cache_entries(code))
"""
UNTIL_COMPILED = """
x, trips, me = 0.3, 0, None
while not is_compiled(me := me or sys._getframe().f_code):
    for k in range(20_000):
        x, trips = 3.9 * x * (1 - x), trips + 1
"""


@pytest.fixture
def kernel(tmp_path_factory, monkeypatch):
    pytest.importorskip("ipykernel")
    folder = tmp_path_factory.mktemp("k")  # The path of a socket must be short.
    monkeypatch.setenv("IPYTHONDIR", str(folder))
    manager = pytest.importorskip("jupyter_client").KernelManager(
        transport="ipc", ip=str(folder / "s"), connection_file=str(folder / "kernel.json")
    )
    manager.kernel_spec.argv[0] = sys.executable
    manager.start_kernel(cwd=str(folder))
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(timeout=200)
        yield manager, client
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_cells_are_compiled_until_the_extension_is_unloaded(kernel):
    manager, client = kernel

    def cell(source):
        """What it printed or showed, and the name of what it raised."""
        shown = []

        def receive(message):
            content = message["content"]
            text = content.get("text") or content.get("data", {}).get("text/plain", "")
            shown.extend((text or content.get("ename", "")).split())
            if "running" in text:
                manager.interrupt_kernel()

        client.execute_interactive(source, output_hook=receive, timeout=20, stop_on_error=False)
        return shown

    assert cell(SETUP) == cell("%load_ext guardjit") == []
    assert cell(UNTIL_COMPILED + "trips % 20_000, k") == ["(0,", "19999)"]
    again = "y = 0.3\nfor _ in range(trips): y = 3.9 * y * (1 - y)\ny == x"
    assert cell(again) == ["True"]
    failing = UNTIL_COMPILED.replace("while not", "while 1 / (not").replace("code):", "code)):")
    assert cell(failing) == ["ZeroDivisionError"]
    endless = """
x, has_said, me = 0.3, False, None
while True:
    for k in range(20_000):
        x = 3.9 * x * (1 - x)
    if not has_said and is_compiled(me := me or sys._getframe().f_code):
        has_said = print("running", flush=True) is None
"""
    assert cell(endless) == ["running", "KeyboardInterrupt"]
    assert cell("%unload_ext guardjit") == []
    plain = """
end, me = time.thread_time() + 0.5, None
while not (found := is_compiled(me := me or sys._getframe().f_code)) and time.thread_time() < end:
    for k in range(20_000):
        x = 3.9 * x * (1 - x)
found, guardjit._cache.hook_is_outermost()
"""
    assert cell(plain) == ["(False,", "False)"]
