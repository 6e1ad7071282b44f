"""The options of `guardjit.compile`."""

from typing import NamedTuple

BACKENDS = ("native", "numpy")


class Options(NamedTuple):
    backend: str = "native"
    fullgraph: bool = False
    dynamic: bool | None = None
    fastmath: bool = False
    nested: bool = False
    max_entries: int = 64

    def validate(self) -> None:
        if not isinstance(self.backend, str) or self.backend not in BACKENDS:
            raise ValueError(
                f"backend must be 'native' or 'numpy', not {self.backend!r}; "
                "for a compiler of your own, use guardjit.specialize"
            )
        for name in ("fullgraph", "fastmath", "nested"):
            if not isinstance(getattr(self, name), bool):
                raise TypeError(f"{name} must be True or False, not {getattr(self, name)!r}")
        if not isinstance(self.dynamic, bool | None):
            raise TypeError(f"dynamic must be True, False or None, not {self.dynamic!r}")
        check_count("max_entries", self.max_entries, least=1)

    def effect(self) -> tuple[object, ...]:
        """The options that change what is compiled. Functions that agree on them share entries."""
        return self.backend, self.fullgraph, self.dynamic, self.fastmath


def check_count(name: str, value: object, least: int) -> None:
    if not isinstance(value, int) or isinstance(value, bool):
        raise TypeError(f"{name} must be an int, not {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
