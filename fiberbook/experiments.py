"""From an experiment chapter's parameters to its plan, and from there to its runs."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from fiberbook import devices, sweeps
from fiberbook.records import Data, Recorder, Run
from fiberbook.training import Recipe

__all__ = ["Experiment"]

_MOST_SEEDS = 1000


def _rehearsed(plan: Any, smaller: Mapping[str, Any]) -> Any:
    fields = vars(plan) | dict(smaller)
    for name, value in fields.items():
        if isinstance(value, Recipe):
            fields[name] = replace(value, max_steps=2)
    if "weights" in fields:
        fields["weights"] = None
    return replace(plan, **fields)


class Experiment:
    """One chapter on one data set under one profile.

    ``plans[profile][dataset]`` is a dataclass, which a record stores as its parameters, and
    ``usual_seeds[profile]`` stands in for ``seeds = 0``. The next seven arguments are the
    chapter's parameters. A rehearsal has random weights, two steps of each recipe, and the values
    that ``smaller`` gives to other fields of the plan.
    """

    def __init__(
        self,
        chapter: str,
        plans: Mapping[str, Mapping[str, Any]],
        usual_seeds: Mapping[str, int],
        profile: str,
        dataset: str,
        seeds: int,
        device: str,
        record: bool,
        scheduler: str,
        rehearsal: bool,
        **smaller: Any,
    ) -> None:
        if type(seeds) is not int or not 0 <= seeds <= _MOST_SEEDS:
            raise ValueError(
                f"seeds must be a whole number from 0 to {_MOST_SEEDS}, not {seeds!r}."
            )
        offered = {name: list(datasets) for name, datasets in plans.items()}
        self.dataset = sweeps.choose_dataset(offered, profile, dataset)
        plan = plans[profile][self.dataset]
        self.plan = _rehearsed(plan, smaller) if rehearsal else plan
        self.seeds = seeds or usual_seeds[profile]
        self.device = devices.choose_device(device)
        if self.device == "cuda":
            devices.stop_cudnn_rounding()
        # Whether the loader must refuse a reduced copy of the data.
        self.original = profile == "paper" and not rehearsal
        self._chapter, self._profile = chapter, profile
        self._record, self._scheduler = record, scheduler

    def sweep_options(self, data: Data) -> dict[str, Any]:
        """The ``recorder``, ``scheduler`` and ``device`` that the functions of ``sweeps`` take."""
        recorder = None
        if self._record:
            recorder = Recorder(self._chapter, self._profile, self.plan, data, self.device)
        return {"recorder": recorder, "scheduler": self._scheduler, "device": self.device}

    def run(self, measure: Callable[..., Run], data: Data, **settings: Any) -> list[Run]:
        """``measure(seed, plan, data, device, **settings)`` for each seed, cached and recorded."""
        inputs = {"plan": self.plan, "data": data, "device": self.device, **settings}
        return sweeps.run_seeds(measure, self.seeds, variants=[inputs], **self.sweep_options(data))
