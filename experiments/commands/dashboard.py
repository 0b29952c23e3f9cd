"""The W&B workspace that matches `compare`'s report."""

from collections.abc import Iterable
from typing import Any

from experiments.display import say
from experiments.errors import BadInput
from experiments.settings.composing import compose
from experiments.settings.tree import Config
from experiments.storage.run_folder import atomic, new_folder
from experiments.storage.wandb_mirror import entity_of, resolve_mode

_POTENTIALS = ("potential", "subgoal", "learned", "progress")
_OF_THE_LEARNER = {
    "Loss (PPO, DQN)": "train/loss",
    "Value loss (PPO)": "train/value_loss",
    "Policy loss (PPO)": "train/policy_gradient_loss",
    "Minus the entropy (PPO)": "train/entropy_loss",
    "Critic loss (SAC)": "train/critic_loss",
    "Actor loss (SAC)": "train/actor_loss",
    "Steps per second": "time/steps_per_second",
}


def workspace(entity: str, project: str, terms: Iterable[str]) -> Any:
    """Runs are grouped by task and variant. `terms` get a panel for their potential."""
    try:
        from wandb_workspaces import expr, workspaces
        from wandb_workspaces.reports.v2.interface import LinePlot, MediaBrowser
    except ImportError:
        raise BadInput("dashboard needs the extra: pip install 'shaping-lab[dashboard]'") from None

    def section(name: str, panels: dict[str, list[Any]]) -> Any:
        plots = [
            LinePlot(title=title, x="env_step", y=metrics, groupby_rangefunc="stderr")
            for title, metrics in panels.items()
        ]
        return workspaces.Section(name=name, panels=list(plots), is_open=True)

    sections = [
        section(
            "Base return by variant", {"Evaluation": ["eval/base_return"], "Training": ["train/base_return"]}
        ),
        section("Success rate", {"Evaluation": ["eval/success_rate"]}),
        section("Shaped against base", {"Training returns": ["train/shaped_return", "train/base_return"]}),
        section("Potentials", {term: [f"shaping/{term}/potential"] for term in terms}),
        section("The learner", {title: [metric] for title, metric in _OF_THE_LEARNER.items()}),
        workspaces.Section(
            name="The trained policy",
            panels=[MediaBrowser(media_keys=[key]) for key in ("media/video", "media/maps")],
            is_open=True,
        ),
    ]
    # A resumed run is a new W&B run with the whole history, so the one that stopped must not count too.
    counted = expr.Or(expr.Summary("status") == "finished", expr.Metric("State") == "running")
    groups: list[Any] = [expr.Config(key) for key in ("task", "variant", "settings_hash")]
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name="Shaping Lab",
        sections=sections,
        settings=workspaces.WorkspaceSettings(x_axis="env_step"),
        runset_settings=workspaces.RunsetSettings(groupby=groups, filters=counted),
    )


def main(overrides: list[str]) -> int:
    """Saves the workspace if there are credentials, and always writes it as JSON."""
    config = compose(overrides)
    online, entity = resolve_mode(config["wandb"]["mode"]) == "online", entity_of(config)
    if online and not entity:
        raise BadInput(
            "dashboard needs wandb.entity=NAME, or WANDB_ENTITY: the user or team that owns the project"
        )
    built = workspace(
        entity or "", config["wandb"]["project"], dict.fromkeys([*_POTENTIALS, *_with_potential(config)])
    )
    file = new_folder(config["out"], "dashboard") / "workspace.json"
    with atomic(file) as stream:
        stream.write(
            built._to_model().spec.model_dump_json(by_alias=True, exclude_none=True, indent=1).encode()
        )
    say(f"Saved: {built.save().url}" if online else "Built, but not saved to W&B: that needs `wandb login`.")
    say(str(file.parent))
    return 0


def _with_potential(config: Config) -> list[str]:
    terms = config["shaping"].items()
    return [
        name for name, term in terms if term.get("potential") or term.get("form") in ("bampf", "pbim", "grm")
    ]
