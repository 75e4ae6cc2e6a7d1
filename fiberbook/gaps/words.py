"""A result of ``fiberbook gap`` as sentences. The cost and the gap each have their own section."""

import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fiberbook.files.names import listed
from fiberbook.gaps.results import Judgement, Search, Selection, Stability, Witness
from fiberbook.inputs.summary import WhatWasRead, counted
from fiberbook.stats import Interval
from fiberbook.toolkit.wording import pairs, plain, rounded

if TYPE_CHECKING:
    from fiberbook.gaps.report import GapReport

_MOST_SHOWN = 30
_MOST_DIFFERENCES = 12
_WRAPPER = textwrap.TextWrapper(
    98, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
)
_DECISIONS = {
    "within": "That is within your tolerance of {:g}.",
    "exceeds": "That exceeds your tolerance of {:g}.",
    "undecided": "These rows cannot tell whether that is within your tolerance of {:g}.",
}


def in_words(report: "GapReport", with_warnings: bool = False) -> str:
    found = report.judgement
    opening = [str(report.read if report.read.lines else _read_from_names(report))]
    if with_warnings:
        opening += [f"warning: {warning}" for warning in report.warnings]
    sections = ["\n".join(opening)]
    if report.search:
        sections += _search(report.search, report.tolerance)
    if found.cost:
        sections.append(_section("Cost: what one learner loses with H", _cost(report, found.cost)))
    sections.append(_section("Gap: what even the best learner loses with H", _gap(found)))
    if report.witness:
        sections.append(_witness(report.witness))
    return "\n\n".join(sections)


def _read_from_names(report: "GapReport") -> WhatWasRead:
    return WhatWasRead().adding(
        rows=f"{report.rows:,}",
        target=listed([report.target]),
        X=listed(report.input_columns, _MOST_SHOWN),
        H=listed(report.representation, _MOST_SHOWN),
        loss=report.loss,
    )


def _section(title: str, paragraphs: Iterator[str]) -> str:
    return "\n".join([title, *map(_WRAPPER.fill, paragraphs)])


def _cost(report: "GapReport", cost: Interval) -> Iterator[str]:
    found = report.judgement
    on_x = found.cost_baseline or 0.0
    yield f"The learner is {found.cost_learner}."
    yield f"Its loss on held-out rows is {on_x + cost.estimate:.3g} with H and {on_x:.3g} with X."
    yield f"So the cost is {_interval(cost)}."
    if found.decision:
        yield _DECISIONS[found.decision].format(report.tolerance)


def _gap(found: Judgement) -> Iterator[str]:
    if found.lossless:
        yield "On these rows H determines every column of X, so it loses nothing."
        return
    if found.verdict == "no_evidence":
        yield f"There is no evidence of a gap ({_p(found)})."
        yield "A small gap could still exist, and so could one that these learners cannot find."
    elif found.test == "within_cells":
        yield f"H is insufficient ({_p(found)})."
        yield "Among rows that share a value of H, the rest of X still lowers the loss."
    else:
        yield f"H is insufficient for the built-in learner ({_p(found)})."
        yield (
            "H has too many values to compare rows that share one. So the only evidence is that "
            f"one learner does worse on H: {found.learners['x']}. A better one might not."
        )
    if found.determined:
        yield f"H determines {listed(found.determined)}, so no gap comes from there."
    yield f"The lowest loss is about {found.risk:.3g} with H and {found.bayes_risk:.3g} with X."
    yield f"The gap is about {_interval(found.gap)}."


def _p(found: Judgement) -> str:
    return "p < 0.001" if found.p_value < 0.001 else f"p = {found.p_value:.2g}"


def _interval(interval: Interval) -> str:
    estimate, low, high = rounded(interval)
    doubt = "" if interval.reliable else "; unreliable, with so few groups or so rare a class"
    return f"{estimate} (95% interval {low} to {high}{doubt})"


def _witness(witness: Witness) -> str:
    share = "share a value of" if witness.shares_h else "are close in"
    first, second = witness.rows
    lines = [f"For example, these rows {share} H but seem to call for different actions"]
    differing = [name for name, value in first.x.items() if value != second.x[name]]
    for row in witness.rows:
        shown = row.h | {name: row.x[name] for name in differing}
        lines.append(
            f"  {row.at} ({pairs(shown, len(row.h) + _MOST_DIFFERENCES)}): {_action(row.action)}"
        )
    return "\n".join(lines)


def _action(action: str | float | dict[str, float]) -> str:
    if isinstance(action, dict):
        likeliest = sorted(action, key=action.__getitem__, reverse=True)[:3]
        return "report " + pairs({f"P({y})": f"{action[y]:.2g}" for y in sorted(likeliest)})
    return f"choose {action!r}" if isinstance(action, str) else f"predict {action:.4g}"


def _search(search: Search, tolerance: float | None) -> Iterator[str]:
    for name, selection in search.losses.items():
        title = f"The fewest columns found, under {plain(name)} loss"
        yield _section(title, _selection(selection, search, tolerance))


def _selection(selection: Selection, search: Search, tolerance: float | None) -> Iterator[str]:
    found, kept = selection.judgement, listed(selection.smallest, _MOST_SHOWN) or "no column"
    yield f"On {search.rows_seen:,} rows, the search kept {kept}."
    if found.cost:
        yield f"On the other {search.rows_unseen:,}, the cost is {_interval(found.cost)}."
    if found.decision:
        yield _DECISIONS[found.decision].format(tolerance)
    else:
        evidence = "evidence" if found.verdict == "insufficient" else "no evidence"
        yield f"The unseen rows hold {evidence} of a gap ({_p(found)})."
    if selection.stability:
        yield _stability(selection.stability)


def _stability(stability: Stability) -> str:
    count, fewest, most = len(stability.sizes), min(stability.sizes), max(stability.sizes)
    always = [name for name, times in stability.kept.items() if times == count]
    some = [f"{listed([n])} ({times})" for n, times in stability.kept.items() if times < count]
    opening = f"Searches of {count} different halves"
    if not some:
        return f"{opening} all gave this answer."
    sizes = f"{fewest} to " * (fewest < most) + counted(most, "column")
    common = f"All kept {listed(always, _MOST_SHOWN)}. " if always else ""
    return f"{opening} kept {sizes}. {common}Only some kept {', '.join(some)}."
