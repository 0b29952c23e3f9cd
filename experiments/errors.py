"""The errors that the command line reports without a traceback of its own."""

import difflib
from collections.abc import Iterable
from pathlib import Path

_RL_ZOO = {
    "normalize": "env.normalize_obs=true, with env.reward_scale or else env.normalize_reward=true,",
    "n_timesteps": "steps",
    "n_envs": "n_envs, with no prefix,",
    "env_wrapper": "env.wrappers",
    "env_kwargs": "env.kwargs",
    "frame_stack": "env.frame_stack",
}


class BadInput(ValueError):
    """Something the user typed or supplied cannot work. The message names the key and the way out."""


class MayResume(BadInput):
    """`resume=true` may mean `folder`. The command line offers the same command with that folder named."""

    def __init__(self, message: str, folder: Path) -> None:
        super().__init__(message)
        self.folder = folder


class RunFailed(RuntimeError):
    """A run went wrong in a way that one line explains."""


def unknown(what: str, name: str, choices: Iterable[str], advice: str = "") -> BadInput:
    valid = sorted(choice for choice in choices if not choice.startswith("_"))
    if name in _RL_ZOO:
        return BadInput(f"unknown {what}. RL Zoo's {name} is {_RL_ZOO[name]} here")
    guess = "".join(f" Did you mean {match}?" for match in difflib.get_close_matches(name, valid, n=1))
    return BadInput(f"unknown {what}.{guess}{advice}\nChoices: {', '.join(valid) or 'none here'}")
