"""What is asked of a measuring process, and what it answers."""

from dataclasses import dataclass

# Outcomes whose timing counts. The others are "wrong", "refused", "time-out" and "crashed".
AGREEING = ("identical", "close")


@dataclass(frozen=True)
class Settings:
    threads: int = 1
    fastmath: bool = False
    seconds: float = 0.4  # spent on warm timing in each trial
    time_limit: float = 120.0  # for a whole trial


@dataclass(frozen=True)
class Trial:
    workload: str
    suite: str
    group: str
    size: str
    contender: str


@dataclass
class Measurement:
    trial: Trial
    outcome: str
    note: str = ""
    warm_seconds: float | None = None
    plain_seconds: float | None = None  # NumPy, timed in turns with the contender
    first_call_seconds: float | None = None
    peak_bytes: int | None = None
    whole: bool | None = None  # known for guardjit only

    @property
    def speedup(self) -> float:
        """Over plain NumPy. A contender that gave no usable result counts as NumPy's time."""
        if self.outcome in AGREEING and self.plain_seconds and self.warm_seconds:
            return self.plain_seconds / self.warm_seconds
        return 1.0


def first_line(error: BaseException) -> str:
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0]}" if lines else type(error).__name__
