"""Episodes as GIFs."""

import textwrap
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from experiments.commands.reward_plots import RewardPlots
from experiments.display import say
from experiments.envs.task import Task
from experiments.errors import SimulatorFailed
from experiments.storage.run_folder import atomic
from shaping.randomness import private_randomness
from shaping.step import Array

_FIRST_FRAMES, _LAST_FRAMES = 160, 40
_WIDTH, _CAPTION = 320, 46
_FONT = ImageFont.load_default(15)


def write_witness(task: Task, witness: Mapping[str, Any], path: Path) -> bool:
    if "trajectories" in witness:
        episodes = [
            (f"Shaping sum {each['discounted_shaping']:.4g}", each) for each in witness["trajectories"]
        ]
    else:
        titles = {"optimum": "True optimum", "exploit": "Shaped optimum"}
        name, field = (
            ("expected value", "base_value") if witness["random"] else ("base return", "base_return")
        )
        episodes = [
            (f"{title}: {name} {witness[key][field]:.4g}", witness[key]) for key, title in titles.items()
        ]
    return write_side_by_side(task, episodes, witness["seed"], path)


def write_side_by_side(
    task: Task, episodes: Sequence[tuple[str, Mapping[str, Any]]], seed: int | None, path: Path
) -> bool:
    """Each episode has a title, its `actions`, and perhaps named `rewards` to plot under the picture.

    A long one shows its first and last steps, since skipping would hide a loop. False if it failed.
    """
    longest = max(len(episode["actions"]) for _, episode in episodes)
    steps = [step for step in range(longest + 1) if step <= _FIRST_FRAMES or step > longest - _LAST_FRAMES]
    try:
        columns = [_panels(task, title, episode, seed, steps) for title, episode in episodes]
    except Exception as error:
        cause = str(error).strip().rpartition("\n")[2]
        say(f"No film, since drawing failed: {type(error).__name__}: {cause}")
        if isinstance(error, SimulatorFailed):
            say("With no display, install libosmesa6, set MUJOCO_GL=egl, or use xvfb-run.")
        return False
    joined = (Image.fromarray(np.hstack(panels)) for panels in zip(*columns, strict=True))
    frames = [frame.quantize(method=Image.Quantize.FASTOCTREE) for frame in joined]
    durations = [max(40, min(400, 12_000 // len(frames)))] * (len(frames) - 1) + [2000]
    with atomic(path) as file:
        frames[0].save(
            file, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0, optimize=False
        )
    return True


def _panels(
    task: Task, title: str, episode: Mapping[str, Any], seed: int | None, steps: list[int]
) -> list[Array]:
    actions, plots = episode["actions"], RewardPlots(episode.get("rewards", {}), _WIDTH)
    shown = {min(step, len(actions)) for step in steps}
    panels = {}
    with private_randomness(seed or 0), closing(task.drawing_engine()) as engine:
        engine.start(0, seed or 0)
        for step in range(len(actions) + 1):
            if step and seed is not None:
                engine.advance(np.array([actions[step - 1]], engine.action_space.dtype))
            if step not in shown:
                continue
            # With no seed the episode is a draw from a table, which only its states can repeat.
            picture = task.picture_of(engine, episode["states"][step]) if seed is None else engine.picture(0)
            if picture is None and "places" in episode:
                picture = episode["places"][step]
            panel = _panel(picture, f"{title}\nstep {step} of {len(actions)}")
            panels[step] = np.vstack([panel, plots.at(step)])
    return [panels[min(step, len(actions))] for step in steps]


def _panel(picture: Array | str | None, caption: str) -> Array:
    if picture is None or isinstance(picture, str):
        image = Image.new("RGB", (_WIDTH - 8, 120), "#eef1f5")
        words = textwrap.fill(picture or "This environment draws no pictures.", 36)
        ImageDraw.Draw(image).multiline_text((10, 10), words, "black", _FONT)
    else:
        image = Image.fromarray(picture.astype(np.uint8))
        image = image.resize((_WIDTH - 8, image.height * (_WIDTH - 8) // image.width), Image.Resampling.BOX)
    panel = Image.new("RGB", (_WIDTH, image.height + _CAPTION + 4), "white")
    panel.paste(image, (4, _CAPTION))
    ImageDraw.Draw(panel).multiline_text((6, 4), caption, "black", _FONT)
    return np.asarray(panel)
