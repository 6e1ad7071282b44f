"""What became of the functions that the hook was offered, the most called first."""

from types import CodeType
from typing import NamedTuple

from guardjit.cache.report import Report, Row
from guardjit.compiler import reasons
from guardjit.debug.inspection import cache_entries, cache_info, calls_seen, history, known_code

_IMPORT_SYSTEM = "<frozen importlib"
_MOST_IDLE = 10
_MOST_REMARKS = 5
_REMARKS = frozenset({"break", "fallback", "exit", "limit"})


class Outcome(NamedTuple):
    """One function's fate."""

    code: CodeType
    calls: int
    verdict: str  # "compiled", "in part", "plain", or "idle" if there was nothing to gain
    remarks: list[Row]


def outcome_of(code: CodeType) -> Outcome:
    """Sum up the history of a code object."""
    events = [event for event in history(code) if event.kind in _REMARKS]
    remarks = [Row("", f"{event.kind}: {event.text}", event.place) for event in events]
    if any(hasattr(entry._callable, "dump") for entry in cache_entries(code)):
        verdict = "in part" if events else "compiled"
    elif all(event.text == reasons.NOTHING_TO_GAIN.message for event in events):
        verdict = "idle"
    else:
        verdict = "plain"
    info = cache_info(code)
    calls = max(calls_seen(code), info.hits + info.misses)
    return Outcome(code, calls, verdict, list(dict.fromkeys(remarks)))


def report() -> Report:
    """List every function with work in it, and the hottest of the rest."""
    codes = [code for code in known_code() if not code.co_filename.startswith(_IMPORT_SYSTEM)]
    outcomes = sorted(map(outcome_of, codes), key=lambda outcome: -outcome.calls)
    idle = [outcome for outcome in outcomes if outcome.verdict == "idle"]
    unlisted = {id(outcome) for outcome in idle[_MOST_IDLE:]}
    rows = [row for outcome in outcomes if id(outcome) not in unlisted for row in _rows(outcome)]
    if unlisted:
        rows.append(Row("plain", f"{len(unlisted)} more with nothing to gain"))
    compiled = sum(outcome.verdict in ("compiled", "in part") for outcome in outcomes)
    return Report(f"guardjit compiled {compiled} of {len(outcomes)} often-called functions", rows)


def _rows(outcome: Outcome) -> list[Row]:
    code = outcome.code
    place = f"{code.co_filename}:{code.co_firstlineno}"
    if outcome.verdict == "idle":  # The hook may have stopped counting.
        return [
            Row("plain", f"{code.co_qualname}, {outcome.calls:,}+ calls: nothing to gain", place)
        ]
    rows = [Row(outcome.verdict, f"{code.co_qualname}, {outcome.calls:,} calls", place)]
    rows += [row._replace(text=f"  {row.text}") for row in outcome.remarks[:_MOST_REMARKS]]
    if len(outcome.remarks) > _MOST_REMARKS:
        rows.append(Row("", f"  and {len(outcome.remarks) - _MOST_REMARKS} more"))
    return rows
