"""A titled table, as text for a terminal and as HTML for a notebook."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from guardjit.guards.places import short_place

_WIDEST_ALIGNED = 60
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&#x27;"})
_CELL = 'style="text-align: left; vertical-align: top; padding: 0 0.6em"'
_ALIGNED = "white-space: pre; font-family: monospace"


class Row(NamedTuple):
    label: str
    text: str
    place: str = ""


class Report:
    def __init__(self, title: str, rows: Sequence[Row]) -> None:
        self._title = title
        self._rows = rows

    def __str__(self) -> str:
        labels = max((len(row.label) for row in self._rows), default=0)
        placed = [len(row.text) for row in self._rows if row.place]
        texts = max((width for width in placed if width <= _WIDEST_ALIGNED), default=0)
        lines = [self._title]
        for label, text, place in self._rows:
            remark = f"  # {short_place(place)}" if place else ""
            lines.append(f"  {label:{labels}}  {text:{texts}}{remark}".rstrip())
        return "\n".join(lines)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        parts = [f"<table><caption {_CELL}><b>{self._title.translate(_ESCAPES)}</b></caption>"]
        for row in self._rows:
            label, text, place = (part.translate(_ESCAPES) for part in row)
            short = os.path.basename(row.place).translate(_ESCAPES)
            parts.append(
                f'<tr><th {_CELL}><span style="{_ALIGNED}">{label}</span></th>'
                f'<td {_CELL}><code style="white-space: pre-wrap">{text}</code></td>'
                f'<td {_CELL}><small style="{_ALIGNED}" title="{place}">{short}</small></td></tr>'
            )
        return "\n".join([*parts, "</table>"])
