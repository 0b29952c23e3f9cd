"""The figure that runs are ranked on, the highest first."""

from typing import NamedTuple


class Metric(NamedTuple):
    key: str
    noun: str
    discounted: bool = False  # then runs with different discounts cannot be compared
    is_a_score: bool = True
    """A figure of the evaluation that holds no shaping. Of any other, higher need not be better."""

    @property
    def logged(self) -> str:
        return f"eval/{self.key}" if self.is_a_score else self.key

    @property
    def title(self) -> str:
        return self.noun.capitalize() if self.is_a_score else self.noun


BASE_RETURN = Metric("base_return", "base return")
SCORES = (
    BASE_RETURN,
    Metric("success_rate", "success rate"),
    Metric("success_once", "share of episodes with a success"),
    Metric("discounted_base_return", "discounted base return", discounted=True),
    Metric("exact_value", "exact value", discounted=True),
)


def metric_named(name: str) -> Metric:
    """A name with no group is of the evaluation."""
    logged = name if "/" in name else f"eval/{name}"
    other = Metric(logged, logged, is_a_score=False)
    return next((metric for metric in SCORES if metric.logged == logged), other)
