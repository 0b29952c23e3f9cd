"""Numbers and names as they appear in tables and sentences."""

import re
import textwrap
from collections.abc import Sequence

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_FOLDERS = re.compile(r"""(?<![^\s'"(\[=,])/(?:[^/'"\n:,]+/)+""")


def one_line(text: object) -> str:
    """Control characters would drive a terminal, and are not allowed in SVG."""
    return _CONTROL.sub(" ", str(text)).strip()


def wrapped(text: str, width: int) -> str:
    """A long name is broken into lines and never cut, since names often differ only at their ends."""
    return textwrap.fill(text, width, break_on_hyphens=False)


def without_folders(text: str, mark: str = "…/") -> str:
    """Cut absolute paths down to their file names: reports are passed on to other people."""
    return _FOLDERS.sub(mark, text)


def number(value: float, digits: int = 3) -> str:
    if abs(value) >= 10 ** (digits - 1):
        return f"{value:,.{0 if abs(value) >= 10**digits else 1}f}"
    return f"{value:#.{digits}g}" if value else "0"


def interval(ends: tuple[float, float] | None) -> str:
    """An end that is only the other's rounding error is 0."""
    if not ends:
        return ""
    low, high = (number(end if abs(end) > 1e-9 * max(map(abs, ends)) else 0) for end in ends)
    return f"[{low}, {high}]"


def steps(value: float) -> str:
    if value >= 999_500:
        return f"{value / 1e6:.3g}M"
    return f"{value / 1e3:.3g}k" if value >= 1e3 else f"{value:g}"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listing(labels: Sequence[str], most: int = 4) -> str:
    """“a”, “b” and “c”; a long list ends in "and 5 more"."""
    names = [f"“{label}”" for label in labels]
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
