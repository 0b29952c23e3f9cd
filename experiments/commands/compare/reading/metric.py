"""The figures of an evaluation that runs can be ranked on. None holds any shaping, and higher is better."""

from typing import NamedTuple

from experiments.errors import unknown


class Metric(NamedTuple):
    key: str
    noun: str
    discounted: bool = False  # then runs with different discounts cannot be compared

    @property
    def logged(self) -> str:
        return f"eval/{self.key}"

    @property
    def title(self) -> str:
        return self.noun.capitalize()


BASE_RETURN = Metric("base_return", "base return")
SUCCESS_RATE = Metric("success_rate", "success rate")
_METRICS = (
    BASE_RETURN,
    SUCCESS_RATE,
    Metric("success_once", "share of episodes with a success"),
    Metric("discounted_base_return", "discounted base return", discounted=True),
    Metric("exact_value", "exact value", discounted=True),
)


def metric_named(name: str) -> Metric:
    for metric in _METRICS:
        if name in (metric.key, metric.logged):
            return metric
    raise unknown(f"base figure metric={name}", name, (metric.key for metric in _METRICS))
