"""Step times of the tuned path and of plain PyTorch, from the loop that `bench run` trains with."""

from typing import TypedDict

from bench.data.dataset import Dataset
from bench.engine.device import Compute
from bench.engine.stopwatch import Stopwatch
from bench.method import Method
from bench.model import Model
from bench.protocol.scoring import candidates


class Timing(TypedDict):
    method: str
    step_ms: float
    reference_step_ms: float


def time_method(method: type[Method], dataset: Dataset, compute: Compute) -> Timing | None:
    """Medians at the `paper` budget. None for a method that takes no steps."""

    def milliseconds(compute: Compute, repeats: int) -> float | None:
        settings, *_ = candidates(method, method.preset("paper", dataset.name)).values()
        with compute.seeded(0):
            model = Model.of(method, settings, dataset, compute)
            stopwatch = Stopwatch(
                model.method, compute, warm_up=2, repeats=repeats * (10 if compute.cuda else 1)
            )
            model.method.fit(model.data, stopwatch)
        return stopwatch.step_seconds and round(1000 * stopwatch.step_seconds, 2)

    fast = milliseconds(compute, repeats=11)
    plain = fast and milliseconds(Compute(compute.device, "fp32", reference=True), repeats=3)
    return Timing(method=method.name, step_ms=fast, reference_step_ms=plain) if fast and plain else None
