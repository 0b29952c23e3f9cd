"""Training's visits, the maps, and the images among a term's metrics."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from experiments.envs.mountaincar import energy
from experiments.pictures import maps
from experiments.storage.visits import Visits

QUIET = "eval.episodes=8 audit.enabled=false"


@pytest.fixture
def drawn(monkeypatch):
    """The panels by their titles, and the grid, of the last maps."""
    found, sheet = {}, maps.sheet

    def noting(sections, grid):
        found.update({panel.title: panel for panels in sections.values() for panel in panels}, grid=grid)
        return sheet(sections, grid)

    monkeypatch.setattr(maps, "sheet", noting)
    return found


def test_visits_are_counted_exactly_as_the_cells_grow(tmp_path):
    rng, visits = np.random.default_rng(0), Visits()
    batches = [
        (rng.normal(size=(300, 2)) * [size, 0.01], stage) for size, stage in ((0.1, 5), (1, 5), (40, 9))
    ]
    for points, stage in batches:
        visits.add(np.vstack([points, [np.nan, 0]]), stage)
    visits.save(tmp_path)
    visits = Visits.load(tmp_path)
    expected = Counter(
        (stage, *np.floor(p / visits.widths) * visits.widths) for points, stage in batches for p in points
    )
    assert (
        dict(zip(zip(visits.steps, *visits.corners.T, strict=True), visits.counts, strict=True)) == expected
    )
    assert (np.ptp(visits.corners, axis=0) / visits.widths).max() <= 64


@pytest.mark.slow
def test_the_map_of_a_potential_is_the_potential(run, drawn):
    folder = run(f"env=mountaincar shaping=potential shaping.potential.scale=2 steps=8192 {QUIET}").folder
    assert Visits.load(folder).counts.sum() == 8192
    assert Image.open(run("evaluate", folder).folder / "maps.png").width > 1000
    values, grid = drawn["potential: its potential"].values, drawn["grid"]
    cells = np.argwhere(np.isfinite(values))
    assert values[tuple(cells.T)] == pytest.approx(
        2 * energy(grid.least + (cells + 0.5) * grid.widths), abs=0.1
    )
    covered = [np.isfinite(panel.values).sum() for title, panel in drawn.items() if title.startswith("Up to")]
    assert len(covered) == 4 and covered == sorted(covered) and covered[0] < covered[-1]


@pytest.mark.slow
@pytest.mark.parametrize(("maze", "is_one_level"), [("Empty-5x5", False), ("DoorKey-6x6", True)])
def test_a_maze_is_drawn_over_the_walls_that_were_played(run, drawn, maze, is_one_level):
    folder = run(f"env.id=MiniGrid-{maze}-v0 shaping=count steps=4096 eval.every=2048 {QUIET}").folder
    assert (Visits.load(folder).level >= 0) == is_one_level
    run("evaluate", folder, "seed=3")
    panels = [panel for title, panel in drawn.items() if title != "grid"]
    assert len(panels) > 3 and all(np.isnan(panel.values[panel.floor_plan == 2]).all() for panel in panels)
    assert np.nanmin(drawn["count: its reward per step"].values) > 0  # Raw, although it was annealed.


@pytest.mark.slow
def test_any_task_has_maps_with_a_position(run, drawn):
    line = f"env=gym env.id=Pendulum-v1 steps=512 {QUIET}"
    folder = run(line).folder
    assert not (run("evaluate", folder).folder / "maps.png").exists()
    run("evaluate", folder, "env.position=[0,1]")
    x, y = (
        drawn["grid"].least + np.argwhere(drawn["Visits in 4 episodes"].values > 0) * drawn["grid"].widths
    ).T
    assert np.hypot(x, y) == pytest.approx(1, abs=0.1)
    for position in ("[0,3]", "[info.x,0]", "[goal.0,1]"):
        assert "a step has no number at" in run(f"{line} env.position={position}", status=2).err
    hopper = run(f"env=gym env.id=Hopper-v5 steps=512 env.position=[info.x_position,0] {QUIET}").folder
    assert Visits.load(hopper).counts.sum() == 512


@pytest.mark.slow
def test_a_terms_metrics_may_hold_an_image(run, line):
    Path("mine.py").write_text(
        "import numpy as np, shaping\n"
        "class Seen(shaping.Bonus):\n"
        "    def signal(self, step): return 0.0 * step.base_reward\n"
        "    def metrics(self):\n"
        "        return {'../table': np.array([[0, 5], [5, np.nan]]), 'size': np.ones((1, 1))}\n"
    )
    folder = run(f"{line} shaping=[a] shaping.a.fn=mine.py:Seen tensorboard=true").folder
    (file,) = folder.rglob("128.png")
    assert file.is_relative_to(folder / "images/shaping/a") and run.metrics(folder)[-1]["shaping/a/size"] == 1
    assert np.asarray(Image.open(file))[::128, ::128, 0].tolist() == [[68, 253], [253, 255]]
