"""Measures one trial in a process of its own: `worker TRIAL SETTINGS ANSWER_FILE`, all JSON."""

import dataclasses
import json
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.catalogue import workloads
from benchmarks.harness import contenders
from benchmarks.harness.agreement import worst
from benchmarks.harness.hit_probe import HIT_PROBE
from benchmarks.harness.memory import peak_growth, steady_heap
from benchmarks.harness.records import Measurement, Settings, Trial, first_line
from benchmarks.harness.timing import warm_seconds
from benchmarks.workload import Workload


def measure(trial: Trial, case: Workload, settings: Settings) -> Measurement:
    contender = contenders.load(trial.contender)(settings)
    plain_arguments = partial(case.arguments, trial.size)

    def arguments() -> tuple[Any, ...]:
        return contender.adapt(plain_arguments())

    plain_args = plain_arguments()
    want = (case.function(*plain_args), plain_args)
    first_args, second_args = arguments(), arguments()
    try:
        start = time.perf_counter()
        compiled = contender.compile(case.function)
        first = compiled(*first_args)
        first_call = time.perf_counter() - start
        second = compiled(*second_args)
    except Exception as error:
        return Measurement(trial, contender.outcome_of_error, first_line(error))

    calls = (first, first_args), (second, second_args)
    outcome = worst(*(contender.judge(got, want) for got in calls))
    found = Measurement(trial, outcome, first_call_seconds=first_call)
    if outcome != "wrong":
        entrants = [(case.function, plain_arguments)]
        if compiled is not case.function:
            entrants.append((compiled, arguments))
        best = warm_seconds(entrants, settings.seconds)
        found.plain_seconds, found.warm_seconds = best[0], best[-1]
        growth = peak_growth(compiled, arguments())
        if growth is not None:
            found.peak_bytes = growth + contender.retained_bytes(compiled)
    found.whole, found.note = contender.coverage(compiled, arguments)
    return found


def main(trial_json: str, settings_json: str, answer_file: str) -> None:
    trial = Trial(**json.loads(trial_json))
    case = (workloads() | {HIT_PROBE.name: HIT_PROBE})[trial.workload]
    steady_heap()
    answer = dataclasses.asdict(measure(trial, case, Settings(**json.loads(settings_json))))
    del answer["trial"]
    Path(answer_file).write_text(json.dumps(answer))


if __name__ == "__main__":
    main(*sys.argv[1:])
