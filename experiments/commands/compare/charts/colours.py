"""A colour for each variant, which depends on nothing else that is compared."""

import colorsys
import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from experiments.commands.compare.ranking.labels import show
from experiments.commands.compare.ranking.model import Group

INK, GREY = "#1c2430", "#737c89"
_SHIPPED = {
    "none": GREY,
    "potential": "#2468b4",
    "arbitrary": "#c8372d",
    "intrinsic": "#1d9474",
    "explore": "#d9822b",
    "progress": "#3fa9d1",
    "rnd": "#6b55b8",
    "icm": "#8c613c",
    "ride": "#d46bb0",
    "noveld": "#9a9a1f",
    "e3b": "#0b5d5d",
    "count": "#5cc23a",
}
_CLOSE = 100  # A distance in RGB.
_TERMS = ("#f2c14e", "#8fd0c3", "#ef9a8f", "#b9a7e6", "#a9cf7a", "#9cc4ee", "#e9a6cf", "#d1b38b")
_BASE_REWARD = "#4a5568"
_GOLDEN_TURN = 0.381966


def colours_of(groups: Sequence[Group], names: Mapping[str, str]) -> dict[str, str]:
    """By label and by name. `names` gives the one name of a variant whose label differs from task to task."""
    named = {names.get(group.label, group.label): _as_typed(group) for group in reversed(groups)}
    counts = Counter(named.values())
    colours = {name: _colour(typed if counts[typed] == 1 else name) for name, typed in named.items()}
    return {label: colours[name] for label, name in names.items()} | colours


def dashes_of(colours: Mapping[str, str]) -> dict[str, int]:
    """Of colours that are hard to tell apart, the later ones get other lines."""
    distinct = sorted(set(colours.values()), key=lambda colour: (colour not in _SHIPPED.values(), colour))
    places, dashes = np.array([list(bytes.fromhex(colour[1:])) for colour in distinct]), list[int]()
    for index, place in enumerate(places):
        near = np.linalg.norm(places[:index] - place, axis=1) < (
            1 if distinct[index] in _SHIPPED.values() else _CLOSE
        )
        dashes.append(min(range(3), key=np.array(dashes)[near].tolist().count))
    return {label: dashes[distinct.index(colour)] for label, colour in colours.items()}


def _as_typed(group: Group) -> str:
    """A label names what differs from the other variants, and so changes with them. This does not."""
    run, settings = [*group.runs, *group.left_out][0], group.settings
    typed = sorted(set(run.result.chosen) & settings.keys() - {"shaping", "agent.name", "steps"})
    agent = [] if settings.get("agent.name") == "ppo" else [show(settings.get("agent.name"))]
    name = group.given_label or "+".join(settings["shaping"]) or "none"
    return " ".join(
        [*agent, name, *(f"{key}={show(settings[key])}" for key in typed if not group.given_label)]
    )


def _colour(name: str) -> str:
    if name in _SHIPPED:
        return _SHIPPED[name]
    hue, lightness, saturation = (
        np.frombuffer(hashlib.sha256(name.encode(errors="replace")).digest()[:6], "<u2") / 2**16
    )
    return _hex(hue, 0.27 + 0.25 * lightness, 0.5 + 0.35 * saturation)


def of_parts(terms: Sequence[str]) -> list[str]:
    """For the base reward and then each term: paler than a variant's, so as not to be taken for one."""
    more = (_hex(i * _GOLDEN_TURN % 1, 0.7 + 0.08 * (i % 3), 0.62) for i in range(len(_TERMS), len(terms)))
    return [_BASE_REWARD, *_TERMS[: len(terms)], *more]


def _hex(hue: float, lightness: float, saturation: float) -> str:
    return "#" + "".join(
        f"{round(255 * part):02x}" for part in colorsys.hls_to_rgb(hue, lightness, saturation)
    )
