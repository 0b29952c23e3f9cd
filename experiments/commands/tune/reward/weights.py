"""The scales and forms that a search may give the terms: their ranges, and the settings that these mean."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from optuna.distributions import CategoricalDistribution, FloatDistribution

from experiments.commands.tune.space import Tuning
from experiments.commands.tune.study import Params, Point, Space
from experiments.errors import BadInput, unknown
from experiments.settings.defaults import form_of
from experiments.settings.schema import Settings, checked
from experiments.settings.tree import Config
from experiments.training.audit import takes_advice
from shaping.step import Floats

FORM, WRITTEN = "reward.form", "written"
"""The key of a point that chooses a form for all terms that may be dropped; and the choice of none."""
UNSHAPED = {"reward.objective_scale": 1.0, "reward.floor": None}
"""With no term, the objective is the reward."""
_FADING = ("advice", "anneal")
_SAFE_FORMS = (*_FADING, None, "grm")  # A potential has no form.
_SPAN, _OFF = 30.0, 3.0


class Weights:
    """A point holds the logarithm of the factor on each written scale. The lowest stretch means "off"."""

    def __init__(self, config: Config, tuning: Tuning) -> None:
        terms = config["shaping"]
        for key, names in (("fixed", tuning.fixed), ("ranges", tuning.ranges)):
            for name in (name for name in names if name not in terms):
                raise unknown(f"term {name} in tune.{key}", name, terms)
        self.scales: dict[str, float] = {name: float(term["scale"]) for name, term in terms.items()}
        self._forms = {name: form_of(term) for name, term in terms.items()}
        self._episodic = {name: term.get("episodic", True) for name, term in terms.items()}
        for name in tuning.ranges:
            if name in tuning.fixed or not self.scales[name]:
                cause = "is in tune.fixed" if name in tuning.fixed else "has the scale 0"
                raise BadInput(f"tune.ranges.{name} gives factors on a written scale, but {name} {cause}")
        self.names, self._floor = list(terms), config["reward"]["floor"]
        self.ranges = {
            name: tuning.ranges.get(name, (0.0, _SPAN)) if scale and name not in tuning.fixed else (1.0, 1.0)
            for name, scale in self.scales.items()
        }
        advice = [name for name in terms if self._forms[name] == "advice" and self.scales[name]]
        if len(advice) == 1:  # Only the ratios of advice's scales matter.
            if advice[0] in tuning.ranges:
                raise BadInput(f"tune.ranges.{advice[0]}: it is the only advice, so its scale has no effect")
            self.ranges[advice[0]] = 1.0, 1.0
        free = {name: ends for name, ends in self.ranges.items() if ends[0] < ends[1]}
        if not free:
            raise BadInput(
                "there is no weight to search: every term is in tune.fixed, has the scale 0, or is the only "
                "advice, whose scale has no effect"
            )
        self._least = {name: least or min(1, most) / _SPAN for name, (least, most) in self.ranges.items()}
        self.bounds = {
            name: (math.log(least or self._least[name] / _OFF), math.log(most))
            for name, (least, most) in free.items()
        }
        self.space: Space = {name: FloatDistribution(*ends) for name, ends in self.bounds.items()}
        self._lacks_objective = not config["reward"]["objective_scale"]
        droppable = [name for name in free if not free[name][0]]
        self._takers = {} if tuning.train else _takers(config, droppable)
        if self._takers:
            self.space[FORM] = CategoricalDistribution([WRITTEN, *self._takers])
        self.written = self.params(self.scales)

    def params(
        self, scales: Mapping[str, float], form: str = WRITTEN, kept: Collection[str] = ()
    ) -> dict[str, Any]:
        """Terms that are `kept` stay in their written form."""
        changed = [name for name in self._takers.get(form, ()) if scales[name] and name not in kept]
        forms = self._forms | dict.fromkeys(changed, form)
        advice = [name for name in self.names if forms[name] == "advice" and scales[name]]
        if len(advice) == 1 and self.ranges[advice[0]][0] <= 1 <= self.ranges[advice[0]][1]:
            # Its scale has no effect.
            scales = {**scales, advice[0]: self.scales[advice[0]]}
        params: dict[str, Any] = {f"shaping.{name}.scale": scales[name] for name in self.names}
        params |= {"reward.objective_scale": 1.0} if changed and self._lacks_objective else {}
        params |= {} if any(scales.values()) else UNSHAPED
        return params | {f"shaping.{name}.form": form for name, form in forms.items() if form}

    def scales_at(self, point: Point) -> dict[str, float]:
        """A new scale has two digits, for people to read."""
        scales = {}
        for name, written in self.scales.items():
            (least, most), factor = self.ranges[name], math.exp(point.get(name, 0))
            size = abs(written) if factor == 1 else float(f"{abs(written) * factor:.2g}")
            size = float(f"{np.clip(size, least * abs(written), most * abs(written)):.12g}")
            scales[name] = (
                math.copysign(size, written) if size and (least or factor >= self._least[name]) else 0.0
            )
        return scales

    def point_of(self, params: Params) -> Point:
        """The nearest in the space."""
        scales = self.scales_of(params)
        logs = {name: math.log(abs(scales[name] / self.scales[name]) or 1e-300) for name in self.bounds}
        point: Point = {name: float(np.clip(logs[name], *ends)) for name, ends in self.bounds.items()}
        forms = [form for form in self.changed_forms(params).values() if form in self._takers]
        return point | ({FORM: next(iter(forms), WRITTEN)} if self._takers else {})

    def changed_forms(self, params: Params) -> dict[str, str]:
        forms = {name: params.get(f"shaping.{name}.form") for name in self.names}
        return {name: form for name, form in forms.items() if form and form != self._forms[name]}

    def scales_of(self, params: Params) -> dict[str, float]:
        return {name: params[f"shaping.{name}.scale"] for name in self.names}

    def lasting(self, params: Params) -> Floats:
        """The scales, with 0 for a term that cannot change the objective for good, whatever it gives."""
        forms = {name: params.get(f"shaping.{name}.form") for name in self.names}
        is_safe = [form in (_SAFE_FORMS if self._episodic[name] else _FADING) for name, form in forms.items()]
        return np.where(is_safe, 0.0, list(self.scales_of(params).values()))

    def is_bonus(self, name: str) -> bool:
        """As written. A potential is none, and its sum over an episode is no cost."""
        return self._forms[name] is not None

    def is_safe(self, params: Params) -> bool:
        """A floor takes away the guarantee of any term."""
        return not self.lasting(params).any() and params.get("reward.floor", self._floor) is None

    def shown(self, params: Params, name: str) -> str:
        scale, form = params[f"shaping.{name}.scale"], params.get(f"shaping.{name}.form")
        return (
            f"{scale:g}".replace("-", "−", scale < 0) + (f" {form}" if form not in (None, "raw") else "")
            if scale
            else "off"
        )


def _takers(config: Config, names: Collection[str]) -> dict[str, list[str]]:
    """For each form that the search may choose, those of these terms that would take it."""
    terms = {name: config["shaping"][name] for name in names}
    takers: dict[str, list[str]] = {}
    if takes_advice(checked(Settings, config)):
        takers["advice"] = [
            name for name, term in terms.items() if form_of(term) != "advice" and name != "learned"
        ]
    if config["reward"]["objective_scale"]:
        takers["anneal"] = [name for name, term in terms.items() if form_of(term) not in (None, *_FADING)]
    return {form: names for form, names in takers.items() if names}
