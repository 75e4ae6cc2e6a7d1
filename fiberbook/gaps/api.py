"""``fiberbook.gap``: what a representation of a table gives up."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fiberbook._arrays import Array, as_array, as_matrix
from fiberbook.files.frames import as_pandas
from fiberbook.files.rows import require_same_order
from fiberbook.files.tables import Table, from_frame, read_table
from fiberbook.gaps.findings import Question, find_gap
from fiberbook.gaps.report import GapReport
from fiberbook.gaps.sample import LIMITS

# With named inputs, a file may hold many columns that are not used.
_FILE_LIMITS = replace(LIMITS, columns=2 * LIMITS.columns, cells=50_000_000)
_GIVEN_GROUPS = "the given groups"


def gap(
    table: Any,
    *,
    target: str,
    representation: Any = None,
    loss: Any = "log",
    inputs: str | Iterable[str] | None = None,
    groups: Any = None,
    learner: Any = None,
    tolerance: float | None = None,
    search: bool = False,
    compare: Mapping[str, Any] | None = None,
    repeats: int | None = None,
    seed: int = 0,
) -> GapReport:
    """Judge a representation H of the inputs X from a sample, in two ways.

    The **cost** is what one learner loses when it is trained on H and not on X; a sample can show
    that it is small. The **gap** R*(H) − R*(X) is what even the best learner loses; a sample can
    show that there is one, and never that there is none.

    Args:
        table: a data frame or a file, one row an example.
        target: the column Y.
        representation: names of columns; or a matrix, one row an example; or a scikit-learn
            transformer of X, which is fitted inside each fold. A search needs none.
        loss: "log", "brier", "zero-one", "squared", "absolute", a file of costs, or costs as
            ``{action: {label: cost}}``.
        inputs: the columns of X beside those of H. By default all but the target and the group.
        groups: a column, or one value a row, equal for rows that are not independent.
        learner: the scikit-learn estimator whose cost is measured; by default the built-in one.
        tolerance: the largest cost that you accept, in units of the loss.
        search: whether to look for the fewest columns within the tolerance, or without one, the
            fewest against which there is no evidence of a gap.
        compare: a name for each other loss to search under. Without a tolerance the default is
            zero-one and log, or for a numeric target squared and absolute.
        repeats: how many halvings of the rows to search, to see how stable the answer is; by
            default 5 with a tolerance, and otherwise 1.
        seed: fixes the folds.

    Raises:
        ValueError: for bad input, naming the cause.
    """
    if compare is not None and not isinstance(compare, Mapping):
        raise ValueError("compare must be a mapping from a name to a loss")
    table, groups = as_pandas(table), as_pandas(groups)
    is_transformer = hasattr(representation, "fit")
    given = None if is_transformer else as_pandas(representation)
    given = list(given) if isinstance(given, Iterator) else given
    is_matrix = _is_matrix(given, table)
    by_value = not _is_scalar(groups)
    question = Question(
        target=str(target),
        names=None if is_matrix else _names(given),
        matrix=as_matrix(given, "the representation") if is_matrix else None,
        transformer=representation if is_transformer else None,
        loss=loss,
        inputs=_names(inputs),
        group=_GIVEN_GROUPS if by_value else None if groups is None else str(groups),
        learner=learner,
        tolerance=tolerance,
        search=search,
        compare=compare,
        repeats=repeats,
        seed=seed,
    )
    read = _read(table, question, None if by_value else question.group)
    if question.matrix is not None:
        _require_its_rows(read, question.matrix, given)
    return find_gap(_with_groups(read, groups) if by_value else read, question)


def _is_scalar(given: Any) -> bool:
    """Pandas takes any tensor for a scalar, since a tensor can be converted to a number."""
    return bool(pd.api.types.is_scalar(given)) and not getattr(given, "ndim", 0)


def _is_matrix(given: Any, table: Any) -> bool:
    """Anything else names columns. So does a frame that is cut out of the table."""
    if _is_scalar(given):
        return False
    if isinstance(given, pd.DataFrame):
        named = isinstance(table, pd.DataFrame) and given.columns.isin(table.columns).all()
        return not (named and table[given.columns].equals(given))
    if not hasattr(given, "shape"):
        if not isinstance(given, Iterable):
            raise ValueError("a representation is names of columns, a matrix or a transformer")
        return not all(map(_is_scalar, given))
    if len(given.shape) != 1:
        return True
    values = as_array(given)
    one_a_row = isinstance(table, pd.DataFrame) and len(values) == len(table)
    return values.dtype.kind == "f" or (values.dtype.kind in "biu" and one_a_row)


def _names(given: Any) -> list[str] | None:
    if given is None:
        return None
    return [str(given)] if _is_scalar(given) else [str(name) for name in given]


def _read(table: Any, question: Question, group: str | None) -> Table:
    if isinstance(table, pd.DataFrame):
        return from_frame(table, "the table")
    if not isinstance(table, str | os.PathLike):
        raise ValueError(f"the table must be a data frame or a file, not {type(table).__name__}")
    items = [*(question.names or ()), *(question.inputs or ())]
    parts = [part for item in items for part in item.split(",") if part.strip()]
    return read_table(Path(table), _FILE_LIMITS, [question.target, *parts, *filter(None, [group])])


def _require_its_rows(table: Table, matrix: Array, given: Any) -> None:
    if len(matrix) != len(table.frame):
        raise ValueError(
            f"the representation has {len(matrix):,} rows, and {table.name} {len(table.frame):,}"
        )
    LIMITS.require("the representation", *matrix.shape)
    if isinstance(given, pd.DataFrame | pd.Series):
        indexed = from_frame(pd.DataFrame({"h": np.zeros(len(given))}, given.index), "H")
        require_same_order(None, [table, indexed], table.notes)


def _with_groups(table: Table, groups: Any) -> Table:
    if isinstance(groups, pd.Series):
        given = from_frame(groups.to_frame(_GIVEN_GROUPS), "the groups")
        require_same_order(None, [table, given], table.notes)
    values = as_array(groups)
    if values.shape != (len(table.frame),):
        raise ValueError(
            f"groups must be a column or {len(table.frame):,} values, not shape {values.shape}"
        )
    return replace(table, frame=table.frame.assign(**{_GIVEN_GROUPS: values}))
