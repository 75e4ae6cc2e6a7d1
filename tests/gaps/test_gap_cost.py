"""What one learner loses, the decision on it, and the search for the fewest columns within it."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import check_estimator

import fiberbook
from fiberbook.steps import SufficientColumns

ROWS = 1000


def gap(table, **options):
    return fiberbook.gap(table, target="y", **options).to_dict()


@pytest.fixture(scope="module")
def linear():
    """Under squared loss, leaving out a, b, c or d costs 4, 1, 0.01 or nothing."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(ROWS, 4)), columns=list("dcba"))
    return table.assign(y=table @ [0, 0.1, 1, 2] + rng.normal(size=ROWS))


@pytest.mark.parametrize(
    ("learner", "loss", "scoring"),
    [
        (LinearRegression(), "squared", "neg_mean_squared_error"),
        (LogisticRegression(), "log", "neg_log_loss"),
        (RidgeClassifier(), "zero-one", "accuracy"),
    ],
)
def test_the_cost_is_what_scikit_learn_measures(linear, learner, loss, scoring):
    classes = np.array([10, 9, 2])[np.digitize(linear.y, [-1, 1])]
    table = linear if loss == "squared" else linear.assign(y=classes)
    folds = PredefinedSplit(np.random.default_rng(0).permutation(ROWS) % 5)
    on_x, on_h = (
        cross_val_score(learner, table[list(names)], table.y, cv=folds, scoring=get_scorer(scoring))
        for names in ("abcd", "a")
    )
    found = gap(table, representation="a", learner=learner, loss=loss)
    assert found["cost"]["estimate"] == pytest.approx((on_x - on_h).mean(), rel=1e-4)
    assert "decision" not in found


@pytest.mark.parametrize("labels", [(False, True), ("no", "yes"), (-1.5, 2.0), ("1", "0")])
@pytest.mark.parametrize(
    ("learner", "loss"), [(LogisticRegression(), "log"), (RidgeClassifier(), "zero-one")]
)
def test_the_cost_does_not_depend_on_what_the_classes_are_called(linear, labels, learner, loss):
    plain, renamed = (
        gap(linear.assign(y=y), representation="a", learner=learner, loss=loss)["cost"]
        for y in (np.where(linear.y > 0, 1, 0), np.where(linear.y > 0, labels[1], labels[0]))
    )
    assert plain["low"] > 0
    assert renamed == pytest.approx(plain, rel=1e-3)


@pytest.mark.parametrize(
    ("tolerance", "decision"), [(2, "within"), (1, "undecided"), (0.5, "exceeds")]
)
def test_the_decision(linear, tolerance, decision):
    found = gap(linear.head(300), representation="a,c", loss="squared", tolerance=tolerance)
    assert found["decision"] == decision


def test_a_weak_learner_has_a_cost_where_there_is_no_gap(draw):
    table = draw(2000).assign(product=lambda t: t.s * t.t, s=lambda t: t.s.map({-1: "l", 1: "r"}))
    words = (OneHotEncoder(), make_column_selector(dtype_exclude="number"))
    prepared = make_column_transformer(words, remainder="passthrough")
    bare, piped = (
        gap(table, representation="s,t", learner=learner)
        for learner in (LogisticRegression(), make_pipeline(prepared, LogisticRegression()))
    )
    assert (bare["verdict"], bare["determined"]) == ("no_evidence", ["product"])
    assert bare["cost"]["low"] > 0
    assert piped["cost"] == pytest.approx(bare["cost"], abs=1e-3)


class Memory(TransformerMixin, BaseEstimator):
    """Gives away the label of every row that it was fitted on."""

    def fit(self, x, y):
        self.labels_ = pd.Series(y, x["d"])
        return self

    def transform(self, x):
        return self.labels_.reindex(x["d"]).fillna(0).to_frame()


def test_a_transformer_never_sees_the_rows_that_judge_it(linear):
    cheat, fair = (
        gap(linear, representation=given, loss="squared", learner=LinearRegression())["cost"]
        for given in (Memory(), SelectKBest(lambda x, y: np.abs(y @ x), k=2))
    )
    assert cheat["low"] < 5.01 < cheat["high"]
    assert fair["low"] < 0.01 < fair["high"] < 0.05


def test_a_matrix_keeps_its_rows_when_targets_are_missing(linear):
    table = linear.head(300).assign(y=lambda t: t.y.where(t.index % 7 > 0))
    asked = {"loss": "squared", "learner": LinearRegression()}
    named, matrix = (gap(table, representation=h, **asked) for h in ("a", table.a.to_numpy()))
    assert matrix["cost"] == pytest.approx(named["cost"])


@pytest.mark.parametrize("form", [torch.tensor, lambda array: list(torch.tensor(array))])
def test_tensors_are_read_as_arrays_are(linear, form):
    table = linear.head(300)
    h, groups = np.column_stack([table.a, table.b]), np.arange(300) // 2
    asked = {"loss": "squared", "learner": LinearRegression()}
    expected = gap(table, representation=h, groups=groups, **asked)
    assert gap(table, representation=form(h), groups=form(groups), **asked) == expected


def test_an_embedding_of_width_512():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROWS, 3))
    table = pd.DataFrame(x).assign(y=x[:, 0] + x[:, 1] + 0.3 * rng.normal(size=ROWS) > 0)
    whole, lacking = (
        gap(table, representation=np.tanh(x[:, kept] @ rng.normal(size=(2, 512))), tolerance=0.1)
        for kept in ([0, 1], [0, 2])
    )
    assert (whole["verdict"], whole["decision"]) == ("no_evidence", "within")
    assert (lacking["verdict"], lacking["decision"]) == ("insufficient", "exceeds")


@pytest.mark.parametrize(("tolerance", "expected"), [(10, ""), (2, "a"), (0.2, "ab")])
def test_a_search_keeps_the_fewest_columns_within_the_tolerance(linear, tolerance, expected):
    asked = {"loss": "squared", "learner": LinearRegression(), "tolerance": tolerance}
    found = gap(linear, search=True, **asked)
    assert (found["smallest"], found["decision"]) == (list(expected), "within")
    (selection,) = found["search"]["losses"].values()
    assert selection["stability"] == {
        "sizes": [len(expected)] * 5,
        "kept": dict.fromkeys(expected, 5),
    }
    path = [step["unseen_cost"] for step in selection["steps"]]
    assert path == pytest.approx([5.01, 1.01, 0.01][: len(path)], rel=0.3, abs=0.03)


def test_a_choice_between_twins_is_said_to_be_unstable(linear):
    rng = np.random.default_rng(1)
    twins = {name: linear.a + 0.05 * rng.normal(size=ROWS) for name in ("a", "twin")}
    asked = {"loss": "squared", "learner": LinearRegression(), "tolerance": 0.3, "repeats": 8}
    report = fiberbook.gap(linear.assign(**twins), target="y", search=True, **asked)
    kept = report.search.first.stability.kept
    assert kept["b"] == kept["a"] + kept["twin"] == 8
    assert "All kept 'b'. Only some kept" in " ".join(str(report).split())


@pytest.mark.filterwarnings("ignore")
def test_the_step_passes_scikit_learn_s_checks():
    check_estimator(SufficientColumns())


def test_the_step_selects_in_a_pipeline(linear):
    x = linear.drop(columns="y").assign(town=np.resize(["p", "q", "r"], ROWS))
    step = SufficientColumns("squared", 0.3).set_output(transform="pandas")
    model = make_pipeline(step, LinearRegression()).fit(x, linear.y)
    assert list(step.transform(x)) == ["b", "a"]
    assert model[-1].coef_ == pytest.approx(LinearRegression().fit(x[["b", "a"]], linear.y).coef_)
    with pytest.warns(UserWarning, match="every column is kept"):
        assert step.fit(x[:30], linear.y[:30]).get_support().all()
