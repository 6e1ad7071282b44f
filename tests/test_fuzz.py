"""Random programs behave the same compiled and plain, and most of them do run compiled."""

from collections import Counter

from hypothesis import HealthCheck, Phase, given, settings

from fuzzing import trials
from fuzzing.programs import programs


def test_random_programs_behave_as_they_do_plain(record_property):
    outcomes = Counter()

    @settings(
        max_examples=80,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(programs())
    def run(program):
        outcomes[trials.check(program)] += 1

    run()
    record_property("outcomes", dict(outcomes))
    assert outcomes[trials.WHOLE] > 0.6 * outcomes.total(), outcomes
