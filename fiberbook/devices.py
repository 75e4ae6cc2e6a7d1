"""Where work runs, and in which precision. Importing this does not load PyTorch."""

import contextlib
import ctypes
import functools
import os
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fiberbook import progress

if TYPE_CHECKING:
    import torch

__all__ = ["autocast", "choose_device", "exact_float32", "precision", "upload"]

_PRECISIONS = ("bfloat16", "float32")
_NO_GPU = "PyTorch sees no GPU."
_WHEELS = "https://pytorch.org/get-started/locally/"
_OLDEST_DRIVER = {12: 525, 13: 580}  # By CUDA's major version.


def _driver_cuda() -> int:
    """The newest major version of CUDA that NVIDIA's driver supports, or 0 without a driver."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    version = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    return version.value // 1000


def _why_unseen(built_for: str | None, driver: int) -> str:
    if not driver:
        return _NO_GPU
    if built_for is None:
        return f"this PyTorch was built without CUDA. Install wheels for CUDA from {_WHEELS}"
    needed = int(built_for.partition(".")[0])
    if needed <= driver:
        return _NO_GPU
    release = f"version {_OLDEST_DRIVER[needed]} or later" if needed in _OLDEST_DRIVER else "newer"
    return (
        f"this PyTorch needs CUDA {needed}, and NVIDIA's driver supports only CUDA {driver}. "
        f"Install a driver that is {release}, or wheels for CUDA {driver} from {_WHEELS}"
    )


def _runs_on(kernels: str, card: int) -> bool:
    """Compiled kernels (sm_80) serve their own generation, and portable ones any later card."""
    kind, _, digits = kernels.partition("_")
    capability = int(digits.rstrip("af"))
    return capability <= card and (kind == "compute" or capability // 10 == card // 10)


def _why_no_gpu() -> str | None:
    driver = _driver_cuda()
    # Importing torch takes seconds, and without NVIDIA's or AMD's driver the answer is known.
    if "torch" not in sys.modules and not driver and not Path("/dev/kfd").exists():
        return _NO_GPU
    import torch

    with warnings.catch_warnings(action="ignore"):  # PyTorch's own account runs to many lines.
        if not torch.cuda.is_available():
            return _why_unseen(torch.version.cuda, driver)
        if torch.version.hip:
            return None
        major, minor = torch.cuda.get_device_capability()
    card, built = 10 * major + minor, torch.cuda.get_arch_list()
    if any(_runs_on(kernels, card) for kernels in built):
        return None
    wheels = "CUDA 12.6" if card < 75 else "a newer CUDA"
    return (
        f"this PyTorch has no kernels for the {torch.cuda.get_device_name()} (sm_{card}), only "
        f"for {', '.join(built)}. Install wheels for {wheels} from {_WHEELS}"
    )


@functools.cache
def _say_once(message: str) -> None:
    progress.report(message)


def choose_device(name: str) -> str:
    """Resolve ``auto``, ``cpu`` or ``cuda`` to the device that will be used.

    ``auto`` takes a GPU only if this PyTorch can run on it, and says why if it passes one over.
    """
    if name not in ("auto", "cpu", "cuda"):
        raise ValueError(f"Unknown device {name!r}: choose auto, cpu or cuda.")
    if name == "cpu":
        return "cpu"
    reason = _why_no_gpu()
    if reason is None:
        return "cuda"
    if name == "cuda":
        raise ValueError(f"The device cuda was asked for, but {reason}")
    if reason != _NO_GPU:
        _say_once(f"Running on the CPU, because {reason}")
    return "cpu"


def precision(device: str) -> str:
    """What training computes in: ``FIBERBOOK_PRECISION``, or bfloat16 where that is native."""
    if named := os.environ.get("FIBERBOOK_PRECISION"):
        if named not in _PRECISIONS:
            raise ValueError(f"FIBERBOOK_PRECISION must be bfloat16 or float32, not {named!r}.")
        return named
    import torch

    if torch.device(device).type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.device(device).type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return "bfloat16" if native else "float32"


def autocast(device: str) -> "torch.autocast":
    """The context of a training step's forward pass. Weights and their updates stay float32."""
    import torch

    reduced = precision(device) == "bfloat16"
    return torch.autocast(torch.device(device).type, torch.bfloat16, enabled=reduced)


def _restore_precision(kernel: Any, before: str) -> None:
    # A kernel that inherited its setting must go on inheriting the user's later ones.
    kernel.fp32_precision = "none"
    if kernel.fp32_precision != before:
        kernel.fp32_precision = before


def cudnn_rounds() -> bool:
    """Whether cuDNN may round float32 to TF32, as it does by default."""
    import torch

    cudnn: Any = torch.backends.cudnn
    return "tf32" in (cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision)


def stop_cudnn_rounding() -> None:
    """Let float32 work keep cuDNN. This lasts, so it is only for the book's own processes."""
    import torch

    torch.backends.cudnn.allow_tf32 = False


@contextlib.contextmanager
def _without_tf32() -> Iterator[None]:
    """PyTorch has an old and a new interface for TF32, and raises where the two disagree."""
    import torch

    backends: Any = torch.backends
    cudnn, mkldnn = backends.cudnn, backends.mkldnn
    kernels = [backends.cuda.matmul, mkldnn.matmul, mkldnn.conv, mkldnn.rnn]
    with contextlib.ExitStack() as restore:
        rounding = [kernel for kernel in kernels if kernel.fp32_precision in ("tf32", "bf16")]
        for kernel in kernels if rounding else ():
            restore.callback(_restore_precision, kernel, kernel.fp32_precision)
        with contextlib.suppress(RuntimeError):  # The user has set only the new interface.
            if (level := torch.get_float32_matmul_precision()) != "highest":
                restore.callback(torch.set_float32_matmul_precision, level)
                torch.set_float32_matmul_precision("highest")
        for kernel in rounding:
            kernel.fp32_precision = "ieee"
        # Neither interface can put cuDNN's default back, so PyTorch's own kernels stand in for it.
        lacks_tf32 = torch.cuda.is_initialized() and not torch.cuda.is_tf32_supported()
        if cudnn_rounds() and not lacks_tf32:
            restore.callback(setattr, cudnn, "enabled", cudnn.enabled)
            cudnn.enabled = False
        yield


def training_precision(device: str) -> contextlib.AbstractContextManager[None]:
    """The context of both passes of a training step: in float32, neither may round to TF32."""
    return _without_tf32() if precision(device) == "float32" else contextlib.nullcontext()


class exact_float32(contextlib.ContextDecorator):
    """Turn autocast and TF32 off: their round-off would refute an invariance that holds."""

    # A class, because a function that a generator decorates cannot be sent to a worker.
    def _recreate_cm(self) -> "exact_float32":
        return exact_float32()

    def __enter__(self) -> None:
        import torch

        self._restore = contextlib.ExitStack()
        self._restore.enter_context(_without_tf32())
        for kind in ("cpu", "cuda"):
            if torch.is_autocast_enabled(kind):
                self._restore.enter_context(torch.autocast(kind, enabled=False))

    def __exit__(self, *_: object) -> None:
        self._restore.close()


def upload(tensor: "torch.Tensor", device: "str | torch.device") -> "torch.Tensor":
    """Copy a CPU tensor to ``device`` without waiting for the work that is queued there."""
    if str(device).startswith("cpu"):
        return tensor
    return tensor.pin_memory().to(device, non_blocking=True)
