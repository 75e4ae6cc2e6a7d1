"""The result of ``fiberbook.gap``, with its JSON."""

from dataclasses import dataclass, field
from typing import Any

from fiberbook.gaps.results import LEVEL, Judgement, Search, Witness
from fiberbook.gaps.words import in_words
from fiberbook.inputs.summary import WhatWasRead
from fiberbook.toolkit.results import from_json, to_json

FORMAT = 1


@dataclass(frozen=True, kw_only=True, repr=False)
class GapReport:
    """What :func:`fiberbook.gap` found. It prints as sentences."""

    read: WhatWasRead = field(default_factory=WhatWasRead)
    target: str
    representation: list[str]
    """The columns of H; none if it is a matrix or a transformer."""
    input_columns: list[str]
    loss: str
    tolerance: float | None = None
    rows: int
    rows_judged: int
    groups: int | None
    blocks: int | None = None
    seed: int
    judgement: Judgement
    witness: Witness | None
    search: Search | None = None
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        """The JSON of ``fiberbook gap --json``."""
        plain = {"format": FORMAT, **to_json(self), "read": self.read.to_dict(), "level": LEVEL}
        judged = [plain]
        if self.search:
            plain["smallest"] = list(self.search.first.smallest)
            judged += plain["search"]["losses"].values()
        for part in judged:  # In the JSON, a judgement's keys stand beside those of its owner.
            part |= part.pop("judgement")
        return plain

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "GapReport":
        """Open the JSON that any release has written."""
        if not isinstance(stored, dict) or stored.get("format") != FORMAT:
            raise ValueError(f"this is not a result of `fiberbook gap` in format {FORMAT}")
        try:
            nested = stored | {"judgement": stored, "read": {"lines": dict(stored.get("read", {}))}}
            if search := stored.get("search"):
                losses = {name: own | {"judgement": own} for name, own in search["losses"].items()}
                nested["search"] = search | {"losses": losses}
            return from_json(cls, nested)
        except (KeyError, TypeError) as error:
            raise ValueError(f"this result of `fiberbook gap` is incomplete: {error}") from error

    def __repr__(self) -> str:
        return in_words(self, with_warnings=True)
