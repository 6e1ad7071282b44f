"""Plain Python passes every comparison, so each test here must also compile something."""

import pytest

from guardjit.compiler import driver


def pytest_configure(config):
    config.addinivalue_line("markers", "may_not_compile: the test is about code left to Python")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    build, plans = driver._build, 0

    def counting(*arguments):
        nonlocal plans
        plan = build(*arguments)
        plans += 1  # The call that compiles a plan goes on to run it.
        return plan

    driver._build = counting
    try:
        outcome = yield
    finally:
        driver._build = build
    assert plans or item.get_closest_marker("may_not_compile"), "nothing was compiled"
    return outcome
