"""Put figures, tables and numbers on a page, each saying where it comes from.

Captions are Markdown with maths. ``source`` is a record, a list of live runs, or one of
``COMPUTED``, ``PUBLISHED``, ``DRAWN`` and, for several records, ``RECORDED``.
"""

import base64
import html
import io
import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from types import SimpleNamespace
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.typing import ArrayLike

from fiberbook.records import Record, Run, finished
from shared.plots import data_title

__all__ = [
    "COMPUTED",
    "DRAWN",
    "PUBLISHED",
    "RECORDED",
    "figure",
    "interval",
    "number",
    "numbers",
    "over_seeds",
    "quote",
    "quoted",
    "spread",
    "table",
    "text",
]

COMPUTED = "Computed now"
PUBLISHED = "Published"
RECORDED = "Recorded"
DRAWN = "Drawn now"
Source = str | Record | Sequence[Run]

_DOTS_PER_INCH = 160
_PIXELS_PER_INCH = 100
_POINTS_PER_INCH = 72
# myst-nb's glue format: written directly, since importing myst_nb would load all of Sphinx.
_GLUE_PREFIX = "application/papermill.record/"
# Tables of live runs are tinted like their figures, so that none passes for a recorded result.
_LIVE_TINT = "background: #E69F0020; border-left: 4px solid #E69F00"
_quoted: dict[str, str] = {}


def _literal(words: str) -> str:
    return re.sub(r"([\\`*_{}\[\]<>$])", r"\\\1", words)


def _seed_count(runs: Sequence[Run]) -> str:
    count = len(finished(runs))
    left_out = f", and {len(runs) - count} that diverged left out" if count < len(runs) else ""
    return f"{count} seed{'s' * (count != 1)}{left_out}"


def _across_runs(record: Record, field: str) -> list[str]:
    """A run that was made elsewhere has its own value."""
    usual = getattr(record, field)
    return list(dict.fromkeys(run.get(field, usual) for run in record.runs))


def _provenance(source: Source) -> str:
    if isinstance(source, str):
        return f"**{source}.**"
    if not isinstance(source, Record):
        return f"**{COMPUTED}** ({_seed_count(source)})."
    facts = [data_title(source.dataset), f"{source.profile} profile", _seed_count(source.runs)]
    facts.append(" and ".join(_across_runs(source, "hardware")))
    if "recipe" in source.parameters:  # Only training has a precision.
        facts.append(" and ".join(_across_runs(source, "precision")))
    commits = [re.sub(r"(?<=^\w{7})\w+", "", commit) for commit in _across_runs(source, "commit")]
    facts.append(f"commit {' and '.join(commits)}")
    return f"**Recorded** ({_literal('; '.join(facts))})."


def text(markdown: str) -> None:
    """Show a sentence that code has composed."""
    display({"text/markdown": markdown, "text/plain": markdown}, raw=True)


def figure(drawing: Figure, caption: str, *, alt: str, source: Source = COMPUTED) -> None:
    """Show and close a figure; ``alt`` describes it to a reader who cannot see it."""
    image = io.BytesIO()
    drawing.savefig(image, format="png", dpi=_DOTS_PER_INCH, facecolor="white")
    width = round(drawing.get_figwidth() * _PIXELS_PER_INCH)
    texts = [words for words in drawing.findobj(Text) if words.get_visible() and words.get_text()]
    plt.close(drawing)
    bundle = {"image/png": base64.b64encode(image.getvalue()).decode(), "text/plain": alt}
    # The browser tests work out from the smallest text whether a phone can show the figure.
    points = min((float(words.get_fontsize()) for words in texts), default=_POINTS_PER_INCH)
    smallest = points / _POINTS_PER_INCH * _PIXELS_PER_INCH
    facts = {"alt": alt, "width": width, "smallest_text": round(smallest, 1)}
    display(bundle, raw=True, metadata={"image/png": facts})
    text(f"{_provenance(source)} {caption}")


def number(value: float, style: str = ".3f") -> str:
    """``format(value, style)``, but what rounds to zero has no minus sign."""
    written = format(value, style)
    if not re.search("[1-9]|inf", written):
        written = format(abs(value), style)
    return written.replace("inf", "∞")


def _written(value: Any, style: str) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if value is None or value is pd.NA or (isinstance(value, float) and np.isnan(value)):
        return "–"
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    if isinstance(value, Fraction):
        return str(value)
    if isinstance(value, float | np.floating):
        return number(float(value), style)
    return str(value)


def table(
    rows: pd.DataFrame | Sequence[Mapping[str, Any]],
    caption: str,
    *,
    source: Source = COMPUTED,
    style: str = ".3f",
    title: str = "",
) -> None:
    """Show rows as plain text, floats in ``style``. A frame's index is shown if it is named.

    ``title`` stands above the table, and is by default the name of a record's data set.
    """
    frame = pd.DataFrame(rows, dtype=object)
    frame = frame.reset_index(drop=not any(frame.index.names)).rename_axis(columns=None)
    frame = frame.map(lambda value: _written(value, style))
    markup = frame.to_html(index=False, border=0, justify="left")
    # A number and its uncertainty stay on one line.
    markup = re.sub(
        r"(?<=\d)(?: ± | \[|, )(?=[-+]?\d)", lambda gap: gap[0].replace(" ", "&nbsp;"), markup
    )
    tint = "" if isinstance(source, str | Record) else f' style="{_LIVE_TINT}"'
    markup, plain = f'<div class="fq-table"{tint}>{markup}</div>', frame.to_string(index=False)
    if title := title or (data_title(source.dataset) if isinstance(source, Record) else ""):
        title = title[0].upper() + title[1:]
        markup = f'<p class="fq-title"><strong>{html.escape(title)}</strong></p>{markup}'
        plain = f"{title}\n{plain}"
    display({"text/html": markup, "text/plain": plain}, raw=True)
    text(f"{_provenance(source)} {caption}".strip())


def over_seeds(rows: pd.DataFrame, by: str | list[str], style: str = ".3f") -> pd.DataFrame:
    """For each value of ``by``, every other column's ``spread``, or whether it was always true."""

    def summary(column: pd.Series) -> str:
        if pd.api.types.is_bool_dtype(column):
            return _written(column.all(), style)
        if pd.api.types.is_integer_dtype(column) and column.nunique() == 1:
            return _written(column.iloc[0], style)
        return spread(column.dropna(), style) if column.notna().any() else "–"

    return rows.groupby(by, sort=False).agg(summary)


def quote(style: str = ".3f", /, **values: Any) -> None:
    """Glue each value, so that later prose can quote it as ``{glue:text}`name```."""
    for name, value in values.items():
        _quoted[name] = _written(value, style)
        glue = {"scrapbook": {"name": name, "mime_prefix": _GLUE_PREFIX}}
        # Quoted, or myst-nb would read "0.0030" as a number and "1,500" as a tuple.
        display({f"{_GLUE_PREFIX}text/plain": repr(_quoted[name])}, raw=True, metadata=glue)


def numbers(style: str = ".3f", /, **values: Any) -> None:
    """``quote`` each value, and print it too."""
    for name, value in values.items():
        print(f"{name.replace('_', ' ')}: {_written(value, style)}")
    quote(style, **values)


def quoted(name: str) -> str:
    """What ``quote`` last wrote for ``name``. In JupyterLab the prose asks for it so."""
    return _quoted.get(name, "(not run yet)")


def spread(values: ArrayLike, style: str = ".3f") -> str:
    """The mean ± the sample standard deviation, or the value itself if there is only one."""
    array = np.asarray(values, dtype=float)
    deviation = f" ± {number(array.std(ddof=1), style.lstrip('+'))}" if array.size > 1 else ""
    return number(array.mean(), style) + deviation


def interval(found: Any, style: str = "+.3f") -> str:
    """``estimate [low, high]``, from an ``Interval``, a dict or row with its keys, or a triple."""
    if isinstance(found, Mapping):
        found = SimpleNamespace(**found)
    ends = (found.estimate, found.low, found.high) if hasattr(found, "estimate") else found
    estimate, low, high = ("–" if end is None else number(end, style) for end in ends)
    return f"{estimate} [{low}, {high}]"
