"""Scores, intervals and tests against SciPy, scikit-learn and brute force."""

from itertools import product

import numpy as np
import pytest
import scipy.stats
import torch
from sklearn import metrics

from fiberbook import stats

rng = np.random.default_rng(0)
Y = (rng.random(300) < 0.3).astype(int)
BEFORE = Y + rng.normal(size=300)
AFTER = np.round(BEFORE + 0.5 * Y + rng.normal(size=300) / 2)  # many ties
ALTERNATIVES = ["two-sided", "greater", "less"]


def mean_gain(y, before, after):
    def area(scores):
        return np.mean(np.sign(scores[y == 1, None] - scores[y == 0])) / 2

    return area(after) - area(before)


def test_scores_agree_with_scikit_learn():
    names = np.array(["b", "a"])
    y, predicted = names[Y], names[(BEFORE > 0).astype(int)]
    assert stats.accuracy(y, predicted) == metrics.accuracy_score(y, predicted)
    expected = metrics.balanced_accuracy_score(y, predicted)
    assert stats.balanced_accuracy(y, predicted) == pytest.approx(expected)
    assert stats.auc(y, AFTER) == pytest.approx(metrics.roc_auc_score(y, AFTER))
    assert stats.r2(AFTER, BEFORE) == pytest.approx(metrics.r2_score(AFTER, BEFORE))


def test_ties_count_half_in_any_order():
    assert stats.auc([0, 0, 1, 1], [5] * 4) == stats.auc([1, 1, 0, 0], [5] * 4) == 0.5
    scores = torch.tensor([0, 1, 1, 2], dtype=torch.bfloat16, requires_grad=True)
    assert stats.auc(torch.tensor([0, 0, 1, 1]), scores) == 0.875


def test_the_four_accuracies_of_waterbirds():
    groups = np.repeat(range(4), [10, 10, 5, 5])
    predicted = np.ones(30)
    predicted[[10, 11, 20, 21]] = 0
    trained = np.repeat(range(4), [3498, 184, 56, 1057])
    result = stats.group_accuracies(np.ones(30), predicted, groups, train_groups=trained)
    assert result.by_group == {0: 1, 1: 0.8, 2: 0.6, 3: 1}
    assert result.weighted == pytest.approx(0.988, abs=5e-4)
    assert (result.group_mean, result.worst, result.plain) == pytest.approx((0.85, 0.6, 26 / 30))


def test_auc_gain_is_the_bootstrap_of_explicit_resamples():
    draws, gains = np.random.default_rng(7), []
    strata = np.flatnonzero(Y == 1), np.flatnonzero(Y == 0)
    for _ in range(50):
        rows = np.concatenate([s[draws.integers(len(s), size=len(s))] for s in strata])
        gains.append(mean_gain(Y[rows], BEFORE[rows], AFTER[rows]))
    result = stats.auc_gain(Y, BEFORE, AFTER, 50, 7, confidence=0.9)
    assert result.estimate == pytest.approx(mean_gain(Y, BEFORE, AFTER))
    assert [result.low, result.high] == pytest.approx(np.quantile(gains, [0.05, 0.95]))
    assert result.reliable is True


def test_copies_of_a_row_narrow_an_interval_unless_they_are_grouped():
    groups = np.repeat(np.arange(300), 4)
    for interval, data in ((stats.auc_gain, (Y, BEFORE, AFTER)), (stats.bootstrap_mean, (BEFORE,))):
        copies = [column[groups] for column in data]
        results = interval(*data), interval(*copies, groups=groups), interval(*copies)
        once, grouped, naive = (result.high - result.low for result in results)
        assert grouped == pytest.approx(once, rel=0.1)
        assert naive == pytest.approx(once / 2, rel=0.1)


def test_bootstrap_mean_agrees_with_scipy():
    expected = scipy.stats.bootstrap((AFTER,), np.mean, method="percentile", rng=1)
    result = stats.bootstrap_mean(AFTER, 9999)
    assert [result.low, result.high] == pytest.approx(expected.confidence_interval, abs=0.01)


@pytest.mark.parametrize("groups", [None, np.arange(200) // 2])
def test_two_positives_give_a_finite_interval_flagged_unreliable(groups):
    result = stats.auc_gain(np.arange(200) % 101 == 0, BEFORE[:200], AFTER[:200], groups=groups)
    assert result.low < result.estimate < result.high
    assert result.reliable is False


def test_differences_that_are_all_zero():
    zeros = np.zeros(300)
    for result in (
        stats.auc_gain(Y, AFTER, AFTER),
        stats.bootstrap_mean(zeros),
        stats.t_interval(zeros),
    ):
        assert (result.estimate, result.low, result.high) == (0, 0, 0)
    for alternative in ALTERNATIVES:
        assert stats.sign_flip_test(zeros, alternative).pvalue == 1
        assert stats.auc_gain_test(Y, AFTER, AFTER, alternative).pvalue == 1
    assert stats.cohens_d(zeros) == 0
    assert stats.power_by_subsampling(zeros, [10]).power == (0,)


def test_equal_runs_give_an_interval_of_no_width():
    values = np.full(6, 499 / 980)
    assert values.std() > 0, "these values must meet round-off, or the test shows nothing"
    result = stats.t_interval(values)
    assert result.low == result.high == pytest.approx(499 / 980)


def test_t_interval_and_effect_size_agree_with_scipy():
    test, result = (
        scipy.stats.ttest_1samp(BEFORE[:5], 0),
        stats.t_interval(BEFORE[:5], confidence=0.9),
    )
    assert [result.low, result.high] == pytest.approx(test.confidence_interval(0.9))
    assert stats.cohens_d(BEFORE[:5]) == pytest.approx(test.statistic / np.sqrt(5))
    assert stats.t_interval([3]) == stats.Interval(3, -np.inf, np.inf, reliable=False)
    assert stats.cohens_d([-0.1] * 3) == -np.inf


@pytest.mark.parametrize("alternative", ALTERNATIVES)
@pytest.mark.parametrize("tenths", [[3], [1, 2, -3, 0, 1, 7, -1], [-4, -2, 1, -9, 3, -5, -1, 2]])
def test_sign_flips_agree_with_counting_in_whole_numbers(tenths, alternative):
    sums, seen = np.array(list(product([1, -1], repeat=len(tenths)))) @ tenths, sum(tenths)
    extreme = {"two-sided": abs(sums) >= abs(seen), "greater": sums >= seen, "less": sums <= seen}
    result = stats.sign_flip_test(np.array(tenths) / 10, alternative)
    assert result.exact and result.pvalue == extreme[alternative].mean()


@pytest.mark.parametrize("alternative", ALTERNATIVES)
@pytest.mark.parametrize(("n", "error"), [(30, 1e-12), (101, 0.015)])
def test_sign_flips_of_equal_sizes_are_the_binomial_test(n, error, alternative):
    ups = n // 2 + 5
    result = stats.sign_flip_test([0.1] * ups + [-0.1] * (n - ups), alternative)
    expected = scipy.stats.binomtest(ups, n, alternative=alternative).pvalue
    assert result.pvalue == pytest.approx(expected, abs=error)
    assert result.exact == (n == 30)


def test_no_p_value_is_below_its_floor():
    one, two = (stats.sign_flip_test([1, 2, 3, 4, 5], side) for side in ("greater", "two-sided"))
    assert (one.pvalue, one.floor, two.pvalue, two.floor) == (1 / 32, 1 / 32, 1 / 16, 1 / 16)
    assert stats.sign_flip_test(np.ones(500), n_resamples=1999).pvalue == 1 / 2000
    assert stats.sign_flip_test(np.ones(500), groups=np.arange(500) % 5).pvalue == 1 / 16


@pytest.mark.parametrize("alternative", ALTERNATIVES)
def test_auc_gain_test_agrees_with_trying_every_swap(alternative):
    y, before, after = np.array([0, 1, 0, 0, 1, 1, 0, 1, 0]), BEFORE[:9], AFTER[20:29]
    old, new = scipy.stats.rankdata(before), scipy.stats.rankdata(after)
    swaps = product([False, True], repeat=9)
    gains = np.round([mean_gain(y, np.where(s, new, old), np.where(s, old, new)) for s in swaps], 9)
    seen = gains[0]
    extreme = {
        "two-sided": abs(gains) >= abs(seen),
        "greater": gains >= seen,
        "less": gains <= seen,
    }
    result = stats.auc_gain_test(y, before, 1000 * after, alternative)
    assert result.statistic == pytest.approx(seen) and seen != 0
    assert result.pvalue == extreme[alternative].mean()


def test_benjamini_hochberg_by_hand():
    assert stats.benjamini_hochberg([0.04, 0.01, 0.9, 0.03]) == pytest.approx(
        [0.16 / 3, 0.04, 0.9, 0.16 / 3]
    )
    assert stats.benjamini_hochberg([0.2]).tolist() == [0.2]


def test_power_agrees_with_the_noncentral_t():
    values = 0.3 + scipy.stats.zscore(np.random.default_rng(1).normal(size=20_000))
    result = stats.power_by_subsampling(values, [16, 64, 128])
    for n, power in zip(result.sizes, result.power, strict=True):
        expected = scipy.stats.nct.sf(scipy.stats.t.ppf(0.975, n - 1), n - 1, 0.3 * np.sqrt(n))
        assert power == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stats.auc([1, 1], [0, 1]), "two classes, but y has 1"),
        (lambda: stats.auc([0, 1], [0, np.nan]), "scores has NaN .* rows 1"),
        (lambda: stats.auc([0, 1], np.eye(2)), r"shape \(2, 2\)"),
        (lambda: stats.auc_gain(Y, BEFORE, AFTER[1:]), "before has 300, after has 299"),
        (lambda: stats.auc_gain(Y, BEFORE, AFTER, 0), "n_resamples"),
        (lambda: stats.accuracy([0, 1], ["0", "1"]), "text"),
        (lambda: stats.accuracy([0, 1], [0.2, 0.9]), "not scores"),
        (lambda: stats.group_accuracies([0], [0], ["a"], train_groups=["b"]), "'b' have no rows"),
        (lambda: stats.r2([0.1] * 3, [1, 2, 3]), "no variance"),
        (lambda: stats.bootstrap_mean([]), "empty"),
        (lambda: stats.bootstrap_mean([1, 2], groups=[0]), "groups has 1"),
        (lambda: stats.t_interval([1, 2], confidence=95), "between 0 and 1"),
        (lambda: stats.sign_flip_test([1], "bigger"), "alternative"),
        (lambda: stats.benjamini_hochberg([2]), "between 0 and 1"),
        (lambda: stats.power_by_subsampling([1, 2, 3], [4]), "4 of 3 rows"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
