"""Float32 means no TF32, and the user's own settings survive, through either interface.

PyTorch's settings cannot all be put back, so each trial runs in a forked process.
"""

import multiprocessing
from operator import attrgetter

import numpy as np
import pytest
import torch
from joblib.externals.loky import get_reusable_executor
from torch import backends, nn

from fiberbook import devices, sweeps, training

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")
KERNELS = ["cuda.matmul", "cudnn.conv", "cudnn.rnn", "mkldnn.matmul", "mkldnn.conv"]
SETTINGS = [
    "pass",
    "backends.cudnn.allow_tf32 = False",
    "backends.cuda.matmul.allow_tf32 = True",
    "torch.set_float32_matmul_precision('medium')",
    "backends.fp32_precision = 'tf32'",
    "backends.cuda.matmul.fp32_precision = 'tf32'",
]


def forked(function, *arguments):
    if "fork" not in multiprocessing.get_all_start_methods():
        pytest.skip("this system cannot fork")
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(function(*arguments)))
    child.start()
    child.join()
    assert child.exitcode == 0
    return results.get()


def precision_of(kernel):
    return attrgetter(kernel)(backends).fp32_precision


def rounding_kernels():
    running = [name for name in KERNELS if backends.cudnn.enabled or "cudnn" not in name]
    return [name for name in running if precision_of(name) in ("tf32", "bf16")]


def all_settings():
    found = [precision_of(name) for name in KERNELS]
    for old in (lambda: backends.cudnn.allow_tf32, torch.get_float32_matmul_precision):
        try:
            found.append(old())
        except RuntimeError:
            found.append("the interfaces disagree")
    return [*found, backends.cudnn.enabled]


def session(setting, with_block):
    exec(setting)
    if with_block:
        with devices.exact_float32():
            assert rounding_kernels() == []
            assert not backends.cuda.matmul.allow_tf32
    afterwards = all_settings()
    backends.fp32_precision = "ieee"
    return afterwards, all_settings()


@pytest.mark.parametrize("setting", SETTINGS)
def test_nothing_rounds_inside_and_later_settings_act_as_if_it_never_ran(setting):
    assert forked(session, setting, True) == forked(session, setting, False)


def own_flags():
    with devices.exact_float32(), backends.cudnn.flags(enabled=False):
        return True


def test_a_model_may_set_its_own_cudnn_flags():
    assert forked(own_flags)


@pytest.mark.parametrize(("precision", "rounds"), [("float32", False), ("bfloat16", True)])
def test_training_in_float32_uses_no_tf32_in_either_pass(precision, rounds, monkeypatch):
    monkeypatch.setenv("FIBERBOOK_PRECISION", precision)
    model, seen = nn.Linear(1, 2), []
    model.register_forward_hook(lambda *_: seen.append(bool(rounding_kernels())))
    model.weight.register_hook(lambda _: seen.append(bool(rounding_kernels())))
    inputs, labels = np.ones((2, 1), np.float32), np.arange(2)
    training.train_classifier(model, inputs, labels, training.Recipe(1), seed=0, device="cpu")
    assert seen == [rounds, rounds]


def cudnn_in_float32(seed):
    with devices.exact_float32():
        return {"used": backends.cudnn.enabled, "rounding": rounding_kernels()}


def in_two_workers(setting):
    exec(setting)
    runs = sweeps.run_jobs(cudnn_in_float32, [{"seed": 0}, {"seed": 1}], device="cpu")
    get_reusable_executor().shutdown()
    return runs


@pytest.mark.parametrize(
    ("setting", "used"), [("pass", False), ("devices.stop_cudnn_rounding()", True)]
)
def test_workers_use_cudnn_when_their_driver_does(setting, used, monkeypatch):
    monkeypatch.setenv("FIBERBOOK_WORKERS", "2")
    assert forked(in_two_workers, setting) == [{"used": used, "rounding": []}] * 2
