"""Episodes as GIFs."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from experiments.display import say
from experiments.envs.task import Task
from shaping.randomness import private_randomness
from shaping.step import Array

_FIRST_FRAMES, _LAST_FRAMES = 160, 40
_WIDTH, _CAPTION = 320, 46
_FONT = ImageFont.load_default(15)


def write_episode(task: Task, seed: int, actions: Sequence[Any], path: Path) -> bool:
    return _write(task, [(f"Seed {seed}", {"actions": actions})], seed, path)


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
    return _write(task, episodes, witness["seed"], path)


def _write(
    task: Task, episodes: Sequence[tuple[str, Mapping[str, Any]]], seed: int | None, path: Path
) -> bool:
    """Side by side. A long episode shows its first and last steps, since skipping would hide a loop."""
    longest = max(len(episode["actions"]) for _, episode in episodes)
    steps = [step for step in range(longest + 1) if step <= _FIRST_FRAMES or step > longest - _LAST_FRAMES]
    try:
        columns = [_panels(task, title, episode, seed, steps) for title, episode in episodes]
    except gym.error.DependencyNotInstalled as error:
        say(f"No GIF: {error}")
        return False
    joined = (Image.fromarray(np.hstack(panels)) for panels in zip(*columns, strict=True))
    frames = [frame.quantize(method=Image.Quantize.FASTOCTREE) for frame in joined]
    durations = [max(40, min(400, 12_000 // len(frames)))] * (len(frames) - 1) + [2000]
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=durations, loop=0, optimize=False)
    return True


def _panels(
    task: Task, title: str, episode: Mapping[str, Any], seed: int | None, steps: list[int]
) -> list[Array]:
    engine, actions = task.drawing_engine(), episode["actions"]
    shown = {min(step, len(actions)) for step in steps}
    panels = {}
    with private_randomness(seed or 0):
        engine.start(0, seed or 0)
        for step in range(len(actions) + 1):
            if step and seed is not None:
                engine.advance(np.array([actions[step - 1]]))
            if step not in shown:
                continue
            # With no seed the episode is a draw from a table, which only its states can repeat.
            picture = task.picture_of(engine, episode["states"][step]) if seed is None else engine.picture(0)
            if picture is None and "places" in episode:
                picture = episode["places"][step]
            panels[step] = _panel(picture, f"{title}\nstep {step} of {len(actions)}")
    engine.close()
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
