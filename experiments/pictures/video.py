"""Episodes as videos: GIFs, and sheets of pictures for a page."""

import base64
import io
import textwrap
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from experiments.display import say
from experiments.envs.task import Task
from experiments.pictures.deadline import Deadline
from experiments.pictures.reward_plots import COLOURS, RewardPlots
from experiments.storage.run_folder import atomic
from shaping.errors import SimulatorFailed
from shaping.randomness import private_randomness
from shaping.step import Array

_MOST_FRAMES, _SPED_UP = 200, 90
_FIRST_FRAMES, _LAST_FRAMES = 80, 20
_WIDTH, _LINE, _ACROSS = 320, 23, 12
_GREYS, _SAMPLED = 16, 16
_FONT = ImageFont.load_default(15)


@dataclass(frozen=True)
class Video:
    steps: list[int]
    pictures: list[Image.Image]
    is_blank: bool
    """Whether the simulator drew nothing."""

    def at(self, step: int) -> Image.Image:
        return self.pictures[bisect_right(self.steps, step) - 1]

    def sheet(self) -> dict[str, Any]:
        """For a page: all its pictures in one, row by row."""
        (width, height), rows = self.pictures[0].size, -(-len(self.pictures) // _ACROSS)
        sheet, file = Image.new("RGB", (width * _ACROSS, height * rows)), io.BytesIO()
        for number, picture in enumerate(self.pictures):
            sheet.paste(picture, (number % _ACROSS * width, number // _ACROSS * height))
        sheet.save(file, "JPEG", quality=70, optimize=True)
        address = f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
        return {"address": address, "steps": self.steps, "width": width, "height": height, "across": _ACROSS}


class Camera:
    """Draws each episode once. An episode has its `actions`, and perhaps named `rewards` to plot."""

    def __init__(self, task: Task, deadline: Deadline | None = None) -> None:
        self._task, self._videos, self._deadline = task, dict[str, Video](), deadline or Deadline()
        self.failure: str | None = None

    def video(self, episode: Mapping[str, Any], seed: int | None) -> Video | None:
        key = repr((seed, episode["actions"], episode.get("states")))
        if key not in self._videos and not self.failure:
            try:
                self._videos[key] = _drawn(self._task, episode, seed, self._deadline)
            except Exception as error:
                cause = str(error).strip().rpartition("\n")[2]
                self.failure = f"No video, since drawing failed: {type(error).__name__}: {cause}"
                if isinstance(error, SimulatorFailed):
                    self.failure += (
                        "\nWith no display, install libosmesa6, set MUJOCO_GL=egl, or use xvfb-run."
                    )
                say(self.failure)
        return self._videos.get(key)

    def write_gif(self, episodes: Mapping[str, Mapping[str, Any]], seed: int | None, path: Path) -> bool:
        """Side by side, each under its title. False if it failed."""
        videos = [video for episode in episodes.values() if (video := self.video(episode, seed))]
        if len(videos) < len(episodes):
            return False
        steps = max((video.steps for video in videos), key=max)
        palette = _palette([picture for video in videos for picture in video.pictures])
        columns = [
            _panels(*episode, list(map(video.at, steps)), steps, palette)
            for episode, video in zip(episodes.items(), videos, strict=True)
        ]
        frames = [Image.fromarray(np.hstack(panels)) for panels in zip(*columns, strict=True)]
        for frame in frames:
            frame.putpalette(palette.getpalette() or [])
        durations = [max(40, min(400, 12_000 // len(frames)))] * (len(frames) - 1) + [2000]
        with atomic(path) as file:
            frames[0].save(
                file,
                "GIF",
                save_all=True,
                append_images=frames[1:],
                duration=durations,
                loop=0,
                optimize=False,
            )
        return True


def _steps_shown(actions: Sequence[Any]) -> list[int]:
    """A long episode is sped up. With discrete actions, its start and end stay whole, to show a loop."""
    last = len(actions)
    if last <= _MOST_FRAMES:
        return list(range(last + 1))
    if np.asarray(actions[0]).dtype.kind == "f":
        return sorted({round(last * share**1.5) for share in np.linspace(0, 1, _SPED_UP).tolist()})
    # At even strides, a loop could seem to stand still.
    middle = range(_FIRST_FRAMES + 1, last - _LAST_FRAMES + 1)
    stretches = np.array_split(middle, _MOST_FRAMES - _FIRST_FRAMES - _LAST_FRAMES)
    drawn = map(np.random.default_rng(0).choice, stretches)
    return [*range(_FIRST_FRAMES + 1), *map(int, drawn), *range(last - _LAST_FRAMES + 1, last + 1)]


def _drawn(task: Task, episode: Mapping[str, Any], seed: int | None, deadline: Deadline) -> Video:
    """Where the episode names its states, each is drawn once."""
    actions = episode["actions"]
    states, steps = episode.get("states", range(len(actions) + 1)), _steps_shown(actions)
    shown = [states[step] for step in steps]
    missing, drawn, is_blank = set(shown), {}, True
    with private_randomness(seed or 0), closing(task.drawing_engine()) as engine:
        engine.start(0, seed or 0)
        for step, state in enumerate(states):
            deadline.check()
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
                drawn[state], is_blank = _image(picture), is_blank and picture is None
    return Video(steps, [drawn[state] for state in shown], is_blank)


def _image(picture: Array | str | None) -> Image.Image:
    if picture is None or isinstance(picture, str):
        image = Image.new("RGB", (_WIDTH - 8, 120), "#eef1f5")
        overrides = textwrap.fill(picture or "This environment draws no pictures.", 36)
        ImageDraw.Draw(image).multiline_text((10, 10), overrides, "black", _FONT)
        return image
    if picture.dtype.kind in "bf" and picture.max() <= 1:  # As Matplotlib reads floats.
        picture = picture * 255
    image = Image.fromarray(picture.clip(0, 255).astype(np.uint8)).convert("RGB")
    return image.resize((_WIDTH - 8, image.height * (_WIDTH - 8) // image.width), Image.Resampling.BOX)


def _palette(pictures: list[Image.Image]) -> Image.Image:
    """One for the whole video: greys for the captions, the plots' colours, and the pictures' own."""
    distinct = list({id(picture): picture for picture in pictures}.values())
    sample = np.vstack([np.asarray(picture) for picture in distinct[:: 1 + len(distinct) // _SAMPLED]])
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
