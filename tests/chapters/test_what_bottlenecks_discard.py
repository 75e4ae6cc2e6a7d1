"""The controls against independent answers, and the chapter on tiny generated data."""

import itertools
from pathlib import Path
from types import SimpleNamespace

import nbformat
import numpy as np
import pytest
import torch
from scipy.stats import ttest_rel
from sklearn.decomposition import PCA

from fiberbook import records
from shared import page, verdicts

CHAPTER = "what-bottlenecks-discard"
NOTEBOOK = Path(__file__).parents[2] / "book" / "beyond" / f"{CHAPTER}.ipynb"
CODE, RANDOM = ("method", "width", "beta", "reads"), "random projection"


@pytest.fixture(scope="module")
def chapter():
    """The chapter's functions and plans, with nothing trained."""
    scope = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(page, "display", lambda *outputs, **options: None)
        for cell in nbformat.read(NOTEBOOK, 4).cells:
            needed = cell.id in ("answers", "stretch", "settings", "imports", "plans")
            if needed or "method" in cell.metadata.get("tags", []):
                exec(cell.source, scope)
    return SimpleNamespace(**scope)


@pytest.fixture(scope="module")
def task(chapter):
    return chapter.prepare(chapter.DIGITS, chapter.digits_on_backgrounds(), "cpu")


def coded(chapter, task, make):
    """A code for each of the probes' three sets, from its labels, backgrounds and some noise."""
    rng = np.random.default_rng(0)
    sets = zip(
        *(chapter.probe_targets(task, name) for name in ("class", "background")), strict=True
    )
    return [make(2.0 * y - 1, 2.0 * b - 1, rng.normal(0, 0.1, (len(y), 2))) for y, b in sets]


def test_whitening_agrees_with_scikit_learn_and_drops_a_repeated_column(chapter):
    rng = np.random.default_rng(0)
    h = (rng.normal(size=(200, 4)) @ rng.normal(size=(4, 4)) + 5).astype(np.float32)
    wider = np.column_stack([h, h[:, 0] + h[:, 1]])
    ours, theirs = chapter.whitener(wider)(wider), PCA(whiten=True).fit_transform(h.astype(float))
    assert ours.shape == theirs.shape
    assert np.allclose(ours @ ours.T, theirs @ theirs.T, atol=1e-2)


def test_a_hidden_nuisance_is_told_from_a_discarded_one(chapter, task):
    def stretched(y, other, noise):
        return np.column_stack([y + noise[:, 0], other + noise[:, 1]]) @ [[1, 1], [1e-4, -1e-4]]

    hidden = chapter.describe(task, coded(chapter, task, stretched))
    gone = chapter.describe(task, coded(chapter, task, lambda y, _, noise: stretched(y, 0, noise)))
    for found in (hidden, gone):
        assert found["effective rank"] < 1.01 and found["whitened rank"] == pytest.approx(2)
        assert found["label probe"] == 1
    assert hidden["linear probe"] < 0.65 and hidden["whitened probe"] == hidden["best probe"] == 1
    assert gone["best probe"] < 0.65


def test_only_the_nonlinear_probe_reads_a_product(chapter, task):
    code = coded(chapter, task, lambda y, b, noise: np.column_stack([y, y * b]) + noise)
    found = chapter.describe(task, code)
    assert found["whitened probe"] < 0.85 and found["nonlinear probe"] == found["best probe"] == 1


def test_no_image_both_fits_and_scores_a_probe(chapter, task):
    names = {
        part: np.array([f"{part} {row}" for row in range(len(labels["class"]))])
        for part, labels in task.labels.items()
    }
    sets = chapter.probe_split(task, names)
    assert sorted(np.concatenate(sets)) == sorted([*names["validation"], *names["test"]])


@pytest.mark.parametrize("method", ["frozen layer", "trained layer"])
def test_a_frozen_layer_stays_as_it_began_while_the_body_learns(chapter, task, method):
    brief = chapter.replace(task, recipe=chapter.Recipe(1, 1e-2, max_steps=3))
    net = chapter.Network(task, method, 8)
    start = net.layer.weight.detach().clone()
    chapter.fit(brief, net, None, seed=0)
    assert torch.equal(net.layer.weight, start) == (method == "frozen layer")
    assert not torch.equal(net.body[0].weight, task.body[0].weight)


def test_with_two_classes_a_gradient_step_moves_the_code_along_one_direction(chapter, task):
    torch.manual_seed(0)
    net = chapter.Network(task, "trained layer", 8)
    chapter.objective(net, torch.rand(16, 3, 16, 16), torch.arange(16) % 2, None).backward()
    read = torch.nn.functional.normalize(net.head.weight[1] - net.head.weight[0], dim=0)
    step = net.layer.weight.grad
    assert (step - torch.outer(read, read @ step)).norm() < 1e-4 * step.norm()


def test_the_sample_and_its_kl_are_those_of_torchs_normal(chapter):
    torch.manual_seed(0)
    mean, spread = torch.tensor([1.0, -2.0]), torch.tensor([0.5, 3.0])
    sample, kl = chapter.sample_and_kl(mean.expand(20_000, 2), 2 * spread.log().expand(20_000, 2))
    normal = torch.distributions.Normal
    expected = torch.distributions.kl_divergence(normal(mean, spread), normal(0.0, 1.0)).sum()
    assert torch.isclose(kl, expected)
    assert torch.allclose(sample.std(dim=0), spread, rtol=0.03)


def test_each_record_can_be_continued_and_holds_every_planned_contrast(chapter):
    for stored in records.load(CHAPTER):
        plan = chapter.PLANS[stored.profile][stored.dataset]
        assert records.plain(plan) == stored.parameters
        rows = chapter.tidy.rows(stored, "rows")
        for _, measure, *codes in chapter.planned_contrasts(plan.widths, plan.betas):
            for code in codes:
                assert chapter.by_seed(rows, measure, *code).count() == rows["seed"].nunique()


@pytest.mark.slow
def test_the_paper_profile_rehearses(rehearse, tiny_waterbirds):
    shown = rehearse(CHAPTER)
    assert "12 train, 12 validation, 12 test" in shown
    assert "**Computed now** (1 seed). The first figure again" in shown


def seeds_of(dataset):
    """``seeds(measure, method, width)`` has one mean for each seed, from the record's raw rows."""
    runs = verdicts.best(CHAPTER, dataset).runs

    def seeds(measure, method, width, beta=None, reads="code"):
        def chosen(row):
            return [row[key] for key in CODE] == [method, width, beta, reads]

        return np.array([np.mean([r[measure] for r in run["rows"] if chosen(r)]) for run in runs])

    return seeds


def difference(first, second):
    return ttest_rel(first, second).confidence_interval()


def test_the_opening_is_true_of_waterbirds(opening):
    text, seeds = opening(CHAPTER), seeds_of("waterbirds")
    erm, square = (seeds("effective rank", name, 512) for name in ("ERM", "trained layer"))
    assert f"effective rank from {erm.mean():.1f} to {square.mean():.1f}" in text
    assert "because the layer is narrow? No" in text and difference(square, erm).high < 0
    assert "brings every direction back" in text
    assert seeds("whitened rank", "trained layer", 512).min() > 511

    plain = seeds("linear probe", "ERM", 512)
    assert "loses almost nothing" in text and "We detect no loss" in text
    for code in [("trained layer", 512), ("trained layer", 32, None, "features"), ("PCA", 32)]:
        assert abs(np.mean(seeds("linear probe", *code) - plain)) < 0.005

    lead = difference(*(seeds("linear probe", name, 32) for name in ("trained layer", RANDOM)))
    assert "includes zero" in text and lead.low < 0 < lead.high
    assert "Random directions lose as much" in text and "Only the noisy bottleneck" in text
    for method, width in itertools.product(["trained layer", "frozen layer", "PCA"], [4, 32]):
        for probe in ("linear probe", "best probe"):
            assert np.mean(seeds(probe, method, width) - seeds(probe, RANDOM, width)) > 0

    random, betas = seeds("best probe", RANDOM, 32), [0.0, 0.0001, 0.003, 0.1]
    below = {
        reads: [
            b
            for b in betas
            if difference(seeds("best probe", "VIB", 32, b, reads), random).high < 0
        ]
        for reads in ("sample", "code")
    }
    assert "only under that strongest penalty" in text
    assert below == {"sample": betas, "code": [0.1]}
    assert "blurs the bird" in text
    for beta in betas:
        noisy = seeds("label probe", "VIB", 32, beta, "sample")
        assert noisy.mean() < seeds("label probe", "VIB", 32, beta).mean()
        assert seeds("KL", "VIB", 32, beta, "sample").mean() > np.log(2)


def test_the_opening_is_true_of_the_taxonomy(opening):
    text, seeds = opening(CHAPTER), seeds_of("cub_taxonomy")
    erm, square = (seeds("effective rank", name, 512) for name in ("ERM", "trained layer"))
    assert f"over {len(erm)} seeds each" in text and len(erm) >= 5
    assert f"rank, from {erm.mean():.1f} to {square.mean():.1f}" in text
    assert "again lowers the rank" in text and difference(square, erm).high < 0

    assert "as much to read as a random projection" in text
    for width, probe in itertools.product([16, 64], ["linear probe", "best probe"]):
        assert np.mean(seeds(probe, "trained layer", width) - seeds(probe, RANDOM, width)) > 0

    erm = seeds("linear probe", "ERM", 512)
    narrow, square = (seeds("linear probe", "trained layer", width) for width in (64, 512))
    assert f"the probe too, to {square.mean():.1%}" in text and difference(square, erm).high < 0
    assert "about half of the fall" in text
    assert 0.4 < np.mean(erm - square) / np.mean(erm - narrow) < 0.6


def test_some_species_are_hidden_in_the_layer_and_some_are_gone_before_it_at_every_width():
    seeds = seeds_of("cub_taxonomy")
    untrained = verdicts.best("taxonomy").runs[0]["figures"]["pretrained frozen: species"]

    def sides(probe, width):
        return [seeds(probe, "trained layer", width, None, side) for side in ("features", "code")]

    assert difference(*sides("linear probe", 512)).low > 0
    assert np.allclose(*sides("whitened probe", 512), atol=0.002)
    plain, white = (sides(probe, 64)[0] for probe in ("linear probe", "whitened probe"))
    assert plain.min() > untrained and 0.025 < np.mean(plain - white) < 0.035
    for probe in ("linear probe", "whitened probe"):
        erm, (under_square, _) = seeds(probe, "ERM", 512), sides(probe, 512)
        for width in (16, 64, 512):
            below, code = sides(probe, width)
            assert difference(erm, below).low > 0 and 0.015 < np.mean(erm - below) < 0.025
            if width < 512:
                assert difference(below, code).low > 0
                assert difference(below, under_square).high > 0


def test_vib_has_a_low_rank_without_its_penalty():
    seeds = seeds_of("waterbirds")
    assert seeds("effective rank", "VIB", 32, 0.0).max() < 1.5
    for measure in ("best probe", "accuracy"):
        free, tight = (seeds(measure, "VIB", 32, beta, "sample") for beta in (0.0, 0.1))
        assert difference(tight, free).high < 0


def test_species_labels_protect_the_species_in_the_taxonomys_record(chapter):
    runs = records.finished(chapter.verdicts.best("taxonomy").runs)
    family, species = (
        [
            run["figures"][f"{rank} wide: species"] - run["figures"][f"{rank} bottleneck: species"]
            for run in runs
        ]
        for rank in ("family", "species")
    )
    assert "They do not." in NOTEBOOK.read_text(encoding="utf-8")
    assert ttest_rel(family, species).confidence_interval().low > 0
