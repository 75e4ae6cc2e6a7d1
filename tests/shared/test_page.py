import ast
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from fiberbook.records import Record
from fiberbook.stats import Interval
from shared import page, plots


@pytest.fixture
def shown(monkeypatch):
    outputs = []
    monkeypatch.setattr(page, "display", lambda data, **more: outputs.append(data | more))
    return outputs


def test_a_table_writes_each_kind_of_value_and_keeps_text_as_text(shown):
    row = {"a": Fraction(1, 3), "b": 0.5, "c": 1200, "d": np.True_, "e": None, "<i>": "<script>"}
    page.table([row], "A caption.")
    assert shown[0]["text/plain"].split()[-6:] == ["1/3", "0.500", "1,200", "yes", "–", "<script>"]
    assert "<script>" not in shown[0]["text/html"] and "<i>" not in shown[0]["text/html"]
    assert shown[1]["text/markdown"] == "**Computed now.** A caption."


def test_glued_numbers_survive_as_written(shown):
    page.numbers(".4f", small=0.003, large=1500)
    glued = [output["application/papermill.record/text/plain"] for output in shown]
    assert list(map(ast.literal_eval, glued)) == ["0.0030", "1,500"]


def test_a_recorded_figure_names_its_origin_and_counts_diverged_seeds(shown):
    runs = [{"seed": 0}, {"seed": 1, "hardware": "a GPU"}, {"seed": 2, "diverged": "nan"}]
    plan = {"recipe": {}}
    record = Record(
        "toy", "pacs", "cpu", plan, {}, {}, "a *CPU*", "0123456789abcdef-modified", runs
    )
    page.figure(plots.figure()[0], "A caption.", alt="Empty axes.", source=record)
    assert shown[0]["metadata"]["image/png"]["alt"] == "Empty axes."
    assert shown[1]["text/markdown"] == (
        "**Recorded** (PACS; cpu profile; 2 seeds, and 1 that diverged left out; "
        "a \\*CPU\\* and a GPU; float32; commit 0123456-modified). A caption."
    )


def test_spread_uses_the_sample_deviation():
    assert page.spread([1, 3], ".2f") == "2.00 ± 1.41"
    assert page.spread([1], ".2f") == "1.00"


@pytest.mark.parametrize(
    ("value", "style", "expected"),
    [
        (-1e-9, ".3f", "0.000"),
        (-0.0, ".1e", "0.0e+00"),
        (-1e-9, "+.2f", "+0.00"),
        (-1e-9, ".0%", "0%"),
        (-1e-9, ".0e", "-1e-09"),
        (-0.0006, ".3f", "-0.001"),
        (-np.inf, ".3f", "-∞"),
    ],
)
def test_zero_has_no_minus_sign(shown, value, style, expected):
    page.table([{"x": value}], "", style=style)
    assert shown[0]["text/plain"].split()[-1] == expected
    assert page.spread([value], style) == expected
    assert page.interval([value] * 3, style) == f"{expected} [{expected}, {expected}]"


def test_an_interval_is_written_alike_however_it_is_held():
    ends = {"estimate": 0.1, "low": -0.2, "high": 0.3}
    for found in (Interval(**ends), ends, pd.Series({"seed": 1} | ends), tuple(ends.values())):
        assert page.interval(found) == "+0.100 [-0.200, +0.300]"
