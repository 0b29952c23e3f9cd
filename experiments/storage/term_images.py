"""The images that terms give among their metrics: images/shaping/NAME/KEY/STEP.png in the run."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from PIL import Image

from experiments.storage.run_folder import atomic, slug
from shaping.step import Array

FOLDER, _SMALLEST_SIDE = "images", 256


def write_images(folder: Path, step: int, images: Mapping[str, Array]) -> dict[str, Path]:
    """From RGB bytes. A small one is enlarged, without blur."""
    files = {}
    for name, pixels in images.items():
        parts = (slug(part).replace("..", "_") or "_" for part in name.split("/"))
        (home := folder.joinpath(FOLDER, *parts)).mkdir(parents=True, exist_ok=True)
        files[home.relative_to(folder / FOLDER).as_posix()] = path = home / f"{step}.png"
        image, zoom = Image.fromarray(pixels), max(1, _SMALLEST_SIDE // max(pixels.shape[:2]))
        with atomic(path) as file:
            image.resize((image.width * zoom, image.height * zoom), Image.Resampling.NEAREST).save(
                file, "PNG"
            )
    return files


def read_images(folder: Path) -> dict[float, dict[str, Path]]:
    """By step, and then by name."""
    found: dict[float, dict[str, Path]] = defaultdict(dict)
    for file in (folder / FOLDER).rglob("[0-9]*.png"):
        found[int(file.stem)][file.parent.relative_to(folder / FOLDER).as_posix()] = file
    return found
