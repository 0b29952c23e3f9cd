"""Episodes as GIFs."""

import textwrap
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from experiments.commands.reward_plots import COLOURS, RewardPlots
from experiments.display import say
from experiments.envs.task import Task
from experiments.errors import SimulatorFailed
from experiments.storage.run_folder import atomic
from shaping.randomness import private_randomness
from shaping.step import Array

_FIRST_FRAMES, _LAST_FRAMES, _SPED_UP = 160, 40, 90
_WIDTH, _LINE = 320, 23
_GREYS, _SAMPLED = 16, 16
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

    False if it failed.
    """
    steps = _steps_shown(max((episode["actions"] for _, episode in episodes), key=len))
    try:
        pictures = [_pictures(task, episode, seed, steps) for _, episode in episodes]
    except Exception as error:
        cause = str(error).strip().rpartition("\n")[2]
        say(f"No film, since drawing failed: {type(error).__name__}: {cause}")
        if isinstance(error, SimulatorFailed):
            say("With no display, install libosmesa6, set MUJOCO_GL=egl, or use xvfb-run.")
        return False
    palette = _palette([picture for each in pictures for picture in each])
    columns = [
        _panels(*episode, each, steps, palette) for episode, each in zip(episodes, pictures, strict=True)
    ]
    frames = [Image.fromarray(np.hstack(panels)) for panels in zip(*columns, strict=True)]
    for frame in frames:
        frame.putpalette(palette.getpalette() or [])
    durations = [max(40, min(400, 12_000 // len(frames)))] * (len(frames) - 1) + [2000]
    with atomic(path) as file:
        frames[0].save(
            file, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0, optimize=False
        )
    return True


def _steps_shown(actions: Sequence[Any]) -> list[int]:
    """Smooth motion is sped up. With discrete actions that could hide a loop, so the middle is left out."""
    last = len(actions)
    if last > _FIRST_FRAMES + _LAST_FRAMES and np.asarray(actions[0]).dtype.kind == "f":
        return sorted({round(last * share**1.5) for share in np.linspace(0, 1, _SPED_UP).tolist()})
    return [step for step in range(last + 1) if step <= _FIRST_FRAMES or step > last - _LAST_FRAMES]


def _pictures(
    task: Task, episode: Mapping[str, Any], seed: int | None, steps: list[int]
) -> list[Image.Image]:
    """One for each of `steps`. Where the episode names its states, each is drawn once."""
    actions = episode["actions"]
    states = episode.get("states", range(len(actions) + 1))
    shown = [states[min(step, len(actions))] for step in steps]
    missing, drawn = set(shown), {}
    with private_randomness(seed or 0), closing(task.drawing_engine()) as engine:
        engine.start(0, seed or 0)
        for step, state in enumerate(states):
            if not missing:
                break
            if step and seed is not None:
                engine.advance(np.array([actions[step - 1]], engine.action_space.dtype))
            if state in missing:
                missing.remove(state)
                # With no seed the episode is a draw from a table, which only its states can repeat.
                picture = task.picture_of(engine, state) if seed is None else engine.picture(0)
                if picture is None and "places" in episode:
                    picture = episode["places"][step]
                drawn[state] = _image(picture)
    return [drawn[state] for state in shown]


def _image(picture: Array | str | None) -> Image.Image:
    if picture is None or isinstance(picture, str):
        image = Image.new("RGB", (_WIDTH - 8, 120), "#eef1f5")
        words = textwrap.fill(picture or "This environment draws no pictures.", 36)
        ImageDraw.Draw(image).multiline_text((10, 10), words, "black", _FONT)
        return image
    image = Image.fromarray(picture.astype(np.uint8)).convert("RGB")
    return image.resize((_WIDTH - 8, image.height * (_WIDTH - 8) // image.width), Image.Resampling.BOX)


def _palette(pictures: list[Image.Image]) -> Image.Image:
    """One for the whole film: greys for the captions, the plots' colours, and the pictures' own."""
    distinct = list({id(picture): picture for picture in pictures}.values())
    sample = np.vstack([np.asarray(each) for each in distinct[:: 1 + len(distinct) // _SAMPLED]])
    own = Image.fromarray(sample).quantize(256 - _GREYS - len(COLOURS), Image.Quantize.FASTOCTREE)
    greys = np.repeat(np.linspace(0, 255, _GREYS).round().astype(int), 3).tolist()
    plots = [level for colour in COLOURS for level in ImageColor.getrgb(colour)]
    own.putpalette([*greys, *plots, *(own.getpalette() or [])][: 3 * 256])
    return own


def _panels(
    title: str,
    episode: Mapping[str, Any],
    pictures: list[Image.Image],
    steps: list[int],
    palette: Image.Image,
) -> list[Array]:
    """As numbers of the palette's colours."""

    def numbered(image: Image.Image) -> Array:
        return np.asarray(image.quantize(palette=palette, dither=Image.Dither.NONE))

    length, plots = len(episode["actions"]), RewardPlots(episode.get("rewards", {}), _WIDTH)
    heading, panels, framed = _line(title), {}, {}
    for step, picture in zip((min(step, length) for step in steps), pictures, strict=True):
        if id(picture) not in framed:
            framed[id(picture)] = np.pad(numbered(picture), ((0, 4), (4, 4)), constant_values=_GREYS - 1)
        if step not in panels:
            strips = [numbered(Image.fromarray(plots.at(step)))] if episode.get("rewards") else []
            panels[step] = np.vstack(
                [heading, _line(f"step {step} of {length}"), framed[id(picture)], *strips]
            )
    return [panels[min(step, length)] for step in steps]


def _line(text: str) -> Array:
    """In the palette's greys."""
    image = Image.new("L", (_WIDTH, _LINE), _GREYS - 1)
    ImageDraw.Draw(image).text((6, 3), text, 0, _FONT)
    return np.asarray(image)
