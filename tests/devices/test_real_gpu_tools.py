"""The tools on a model or tensor on a real GPU, against the CPU. These skip without one."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import fiberbook

pytestmark = pytest.mark.gpu
GPU = "cuda"
ROWS = 600


@pytest.fixture
def sample():
    """Features whose first column shows the label, and whose second shows a place."""
    torch.manual_seed(0)
    label, place = torch.randint(2, (2, ROWS))
    features = torch.randn(ROWS, 8)
    features[:, 0] += 3 * label
    features[:, 1] += 3 * place
    return features, label, place


def assert_same_findings(found, expected):
    pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame(), atol=0.02, rtol=0)


class MirrorBlind(nn.Module):
    """Invariant to mirroring in exact arithmetic, but by sums in two different orders."""

    def __init__(self):
        super().__init__()
        self.convolution = nn.Conv2d(64, 64, 3, padding=1)
        self.head = nn.Linear(64, 2)

    def forward(self, images):
        kernel = self.convolution.weight
        maps = nn.functional.conv2d(images, kernel + kernel.flip(-1), padding=1)
        return self.head(maps.relu().mean(dim=(2, 3)))


def test_the_audit_of_a_network_does_not_depend_on_where_it_lies(sample):
    _, label, place = sample
    images = torch.randn(ROWS, 64, 8, 8) + place.view(-1, 1, 1, 1)
    loader = DataLoader(TensorDataset(images, label, place), batch_size=64, pin_memory=True)
    options = {"head": "head", "attributes": {"place": 2}}
    options["transformed"] = {"mirror": lambda x: x.flip(-1), "brighter": lambda x: x + 1}
    model = MirrorBlind()
    expected = fiberbook.audit(model, loader, **options)
    with torch.autocast(GPU):
        found = fiberbook.audit(model.to(GPU), loader, **options)
    assert_same_findings(found, expected)
    changes = found.to_dict()["transformations"]
    assert changes["mirror"]["representation"]["invariance_distance"]["estimate"] < 1e-6
    assert changes["brighter"]["representation"]["rows_changed"] == ROWS


def test_the_audit_of_a_language_model_does_not_either(sample):
    _, label, place = sample
    sizes = {"n_embd": 16, "n_layer": 2, "n_head": 2, "initializer_range": 0.5}
    config = transformers.GPT2Config(vocab_size=30, bos_token_id=1, eos_token_id=2, **sizes)
    model = transformers.GPT2LMHeadModel(config)
    ids = torch.randint(7, 30, (ROWS, 6))
    ids[:, -1] = 5 + place
    ids[::2, :2] = 0
    batch = {"input_ids": ids, "attention_mask": (ids > 0).long(), "labels": label}
    options = {"head": "lm_head", "tokens": [3, 4], "attributes": {"place": place}}
    expected = fiberbook.audit(model, [batch], **options)
    assert_same_findings(fiberbook.audit(model.to(GPU), [batch], **options), expected)


def test_an_eraser_takes_and_returns_tensors_there(sample):
    features, label, place = sample
    expected = fiberbook.erase(features, place, labels=label)
    eraser = fiberbook.erase(features.to(GPU), place.to(GPU), labels=label.to(GPU))
    erased = eraser(features.to(GPU))
    assert erased.device.type == GPU
    np.testing.assert_allclose(erased.cpu(), expected(features), atol=1e-5)
    head = nn.Linear(8, 2)
    here = expected.evaluate(features, place, head=head, labels=label)
    there = eraser.evaluate(features.to(GPU), place, head=copy.deepcopy(head).to(GPU), labels=label)
    assert str(there) == str(here)


def test_survives_reads_features_and_a_head_there(sample):
    features, head = sample[0], nn.Linear(8, 2)

    def largest_weight(_, rewritten):
        return np.abs(rewritten.weight).max()

    expected = fiberbook.survives(largest_weight, features, head=head)
    found = fiberbook.survives(largest_weight, features.to(GPU), head=head.to(GPU))
    assert str(found) == str(expected)


def test_gap_reads_an_embedding_there(sample):
    features, label, _ = sample
    table = pd.DataFrame(features.numpy()).add_prefix("x").assign(y=label.numpy())
    expected, found = (
        fiberbook.gap(table, target="y", representation=features[:, 1:].to(device))
        for device in ("cpu", GPU)
    )
    assert str(found) == str(expected)
