"""Random programs behave the same compiled and plain, and most of them do run compiled."""

from collections import Counter

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from guardjit.stress.fuzzing import trials
from guardjit.stress.fuzzing.programs import THEMES, write_program

# Shrinking is left to `trials.shrink`, which knows about statements.
PROGRAMS = st.builds(
    write_program,
    st.randoms(use_true_random=True),
    st.sampled_from(list(THEMES)),
    st.integers(3, 14),
)


def test_random_programs_behave_as_they_do_plain(record_property):
    outcomes = Counter()

    @settings(
        max_examples=45,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(PROGRAMS)
    def run(program):
        outcomes[trials.check(program)] += 1

    run()
    record_property("outcomes", dict(outcomes))
    assert outcomes[trials.WHOLE] > 0.6 * outcomes.total(), outcomes
