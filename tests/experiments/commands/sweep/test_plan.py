from pathlib import Path

import pytest

from experiments.commands.sweep.plan import plan
from experiments.envs.catalog import build_task
from experiments.settings.defaults import options
from experiments.settings.schema import Settings, checked
from experiments.training.agent import checked_agent
from experiments.training.terms import reward_spec


def test_settings_of_unselected_terms_are_dropped_and_equal_jobs_merged():
    jobs, _ = plan(["shaping=none,potential", "shaping.potential.scale=0.1,1", "seed=range(2)"])
    variants = ["none", "potential shaping.potential.scale=0.1", "potential shaping.potential.scale=1"]
    assert [job.variant for job in jobs] == [variant for variant in variants for _ in range(2)]


@pytest.mark.slow
@pytest.mark.parametrize("name", options("study"))
def test_every_study_composes_and_builds(name):
    jobs, _ = plan([f"study={name}", "seed=0"])
    assert len({job.variant for job in jobs}) == len(jobs) > 0
    for settings in (checked(Settings, job.config) for job in jobs):
        checked_agent(settings)
        assert reward_spec(settings, build_task(settings)).terms.keys() == settings.shaping.keys()


def test_a_term_that_no_job_selects_must_still_exist(run):
    own = ["shaping.alive.fn=info.alive", "shaping.alive.scale=2"]
    assert [job.variant for job in plan([*own, "shaping=none,alive"])[0]] == ["none", "alive"]
    assert len(plan([*own, "shaping=none"])[0]) == 1
    assert "shaping=alvie" in run("-m shaping=none,alive shaping.alvie.scale=2", *own, status=2).err


def test_a_study_may_leave_parts_empty(run):
    Path("mine.yaml").write_text("question:\ncommon:\nvariants:\n  -\n  - shaping=potential\n")
    assert [job.variant for job in plan(["study=mine.yaml"])[0]] == ["none", "potential"]


@pytest.mark.parametrize("variants", ["[]", ""])
def test_a_study_with_no_variants_is_refused(run, variants):
    Path("mine.yaml").write_text(f"variants: {variants}\n")
    assert "study=mine.yaml has no variants" in run("-m study=mine.yaml", status=2).err


@pytest.mark.parametrize(
    "line",
    [
        "hydra.run.dir=a",
        "hydra.sweep.dir=elsewhere",
        "hydra.job.chdir=true",
        "hydra.mode=MULTIRUN",
        "hydra.verbose=true",
        "hydra/job_logging=disabled",
        "hydra.launcher.n_jobs=1 hydra.launcher.backend=threading",
        "hydra/launcher=submitit_local hydra.launcher.timeout_min=5 hydra.launcher.mem_gb=4",
        "hydra/launcher=submitit_local hydra.launcher.tasks_per_node=2",
    ],
)
def test_a_hydra_key_with_no_effect_is_refused_by_name(run, line):
    key = line.split()[-1].lstrip("+").partition("=")[0]
    assert f"{key} would have no effect" in run(f"-m {line}", status=2).err


def test_a_misspelt_hydra_key_is_refused(run):
    assert "hydra.launcher.n_job" in run("-m hydra.launcher.n_job=1", status=2).err
