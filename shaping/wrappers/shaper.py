"""What both wrappers share: the reward manager, the check of its result, and the metrics."""

import io
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import cloudpickle
import numpy as np

from shaping.arrays import as_numpy, is_tensor, namespace, where_rows
from shaping.images import as_image
from shaping.pickles import Unpickler
from shaping.reward.constraint import Limit
from shaping.reward.ledger import Ledger
from shaping.reward.manager import RewardManager
from shaping.reward.spec import FLOOR, RewardSpec, TermSpec
from shaping.step import Array, Flags, Floats, Obs, Step
from shaping.terms.base import Context, NotFinite, ShapingError, Term, require

_STATE_FORMAT = 1
_MOST_UNCHECKED = 256  # Steps.
_LARGEST_REWARD = float(np.finfo(np.float32).max)


class Shaper:
    """A wrapper tells it when episodes begin and end, and hands it each `Step`."""

    def _set_up(self, spec: RewardSpec, context: Context, seed: int) -> None:
        require(0 <= context.gamma <= 1, f"gamma must be from 0 to 1, not {context.gamma}")
        self.gamma, self.manager = context.gamma, RewardManager(spec, context, seed, has_heads=True)
        added = [f"shaping/{name}" for name in spec.names] + [f"limits/{name}" for name in spec.constraints]
        logged = [name for name, entry in spec.terms.items() if not entry.scale]
        self._ledger = Ledger(added, logged, context.n_envs, self.gamma, spec.objective_scale)
        self._floored = self._logged_at = 0
        self._prev_action: Any = None
        self._unchecked: list[Floats] = []
        self.images: dict[str, Array] = {}
        """Those among the terms' metrics at the last `pop_metrics`, as RGB bytes."""

    @property
    def terms(self) -> dict[str, Term]:
        """Those at work here, with their schedules."""
        return {name: entry.with_schedules_inside() for name, entry in self.manager.spec.terms.items()}

    @property
    def limits(self) -> Mapping[str, Limit]:
        return self.manager.constraints

    @property
    def last_rewards(self) -> Floats:
        return self.manager.last_rewards

    def _begin(self, obs: Obs, starting: Flags) -> None:
        self._ledger.begin(starting)
        self.manager.reset(obs, starting)
        if self._prev_action is not None:
            self._prev_action = where_rows(starting, 0, self._prev_action)

    def _reward(self, base_reward: Any, step: Step | None) -> Floats:
        """Unless the manager `reads_steps`, no `step` need be built."""
        manager = self.manager
        reward = manager.reward_without_terms(base_reward) if step is None else manager.reward(step)
        rewards, has_floor = manager.last_rewards, manager.spec.floor is not None
        xp = namespace(reward)
        checked = rewards if has_floor or manager.value_heads.heads else reward  # The sum may hide a row.
        if is_tensor(rewards):
            self._unchecked.append(xp.max(abs(rewards), axis=1))
            if len(self._unchecked) >= _MOST_UNCHECKED:
                self.check_rewards()
        elif not abs(checked).max() <= _LARGEST_REWARD:
            raise self._not_finite(rewards)
        if has_floor:
            self._floored += xp.count_nonzero(rewards[len(manager.spec.names)])
        for name, phi in manager.potentials(manager.last_weights).items():
            self._ledger.add_potential(name, phi)
        self._ledger.add(xp.concat([rewards, manager.last_logged]) if len(manager.last_logged) else rewards)
        return reward

    def check_rewards(self) -> None:
        """Rewards that are tensors are checked only here, when their device can be waited for."""
        if unchecked := self._unchecked:
            sizes, self._unchecked = as_numpy(namespace(unchecked[0]).stack(unchecked)), []
            for ago, size in enumerate(sizes, start=1 - len(sizes)):
                if not size.max() <= _LARGEST_REWARD:
                    raise self._not_finite(size[:, None], self.manager.steps + ago * self.manager.num_envs)

    def _not_finite(self, rewards: Floats, step: int | None = None) -> NotFinite:
        """With an earlier `step`, only each row's largest size is known."""
        size = np.nan_to_num(np.abs(rewards[: 1 + len(self.terms)]), nan=np.inf)
        row, index = np.unravel_index(size.argmax(), size.shape)
        source = f"shaping term {list(self.terms)[row - 1]!r}" if row else "the environment"
        when = f"{self.manager.steps} (env {index})" if step is None else step
        return NotFinite(f"{source} gave a reward of {rewards[row, index]} at step {when}")

    def pop_metrics(self) -> dict[str, float]:
        """Means over each env's latest episodes, if any ended since the last call, and of the potentials."""
        self.check_rewards()
        metrics, spec, steps = self._ledger.pop(), self.manager.spec, self.manager.steps
        for kind, parts in ("shaping", self.manager.terms), ("limits", self.limits):
            for name, part in parts.items():
                for key, value in part.metrics().items():
                    if (image := as_image(value)) is not None:
                        self.images[f"{kind}/{name}/{key}"] = image
                    else:
                        metrics[f"{kind}/{name}/{key}"] = _one_number(
                            value, f"{kind}.{name}: its metric {key!r}"
                        )
        for name, entry in spec.terms.items():
            for key, schedule in ("schedule", entry.schedule), ("weight", entry.anneal):
                if schedule is not None:
                    metrics[f"shaping/{name}/{key}"] = schedule.at(steps)
        if spec.floor is not None and steps > self._logged_at:
            metrics[f"shaping/{FLOOR}/share"] = int(self._floored) / (steps - self._logged_at)
        self._floored, self._logged_at = 0, steps
        return metrics

    def count_from(self, steps: int) -> None:
        self.manager.steps = self.manager.value_heads.steps = self._logged_at = steps

    def dump_terms(self) -> bytes:
        """The terms and limits with their tables, networks, schedules and random streams, to be saved."""
        manager = self.manager
        state = {
            "format": _STATE_FORMAT,
            "n_envs": manager.num_envs,
            "steps": manager.steps,
            "terms": self.terms,
            "limits": self.limits,
        }
        return bytes(cloudpickle.dumps(state))

    def load_terms(self, dumped: bytes) -> None:
        """Replace the terms by dumped ones; then call `reset`. It is a pickle: load only your own."""
        state, spec = Unpickler(io.BytesIO(dumped)).load(), self.manager.spec
        require(state["format"] == _STATE_FORMAT, f"the terms have format {state['format']}: upgrade")
        saved = [*state["terms"], *state.get("limits", ())], state["n_envs"]
        here = [*self.terms, *self.limits], self.manager.num_envs
        require(saved == here, f"the saved terms and number of envs are {saved}, not {here}")
        terms = {
            name: replace(TermSpec.of(term, spec.terms[name].scale), head=spec.terms[name].head)
            for name, term in state["terms"].items()
        }
        self.manager.use(replace(spec, terms=terms, constraints=state.get("limits", {})))
        self.count_from(state["steps"])


def _one_number(value: Any, what: str) -> float:
    try:
        return float(value.item() if hasattr(value, "item") else value)
    except (TypeError, ValueError, RuntimeError):
        raise ShapingError(
            f"{what} must be one number or an image, and is {' '.join(repr(value).split()):.60}"
        ) from None
