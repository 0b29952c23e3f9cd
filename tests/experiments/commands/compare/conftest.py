"""Run folders with known contents."""

import json

import pytest
import yaml

from experiments.commands.compare import compare


class Lab:
    POTENTIAL = {"potential": {"_target_": "shaping.PotentialShaping", "fn": "closeness", "scale": 1.0}}  # noqa: RUF012

    def __init__(self, folder):
        self.runs = folder / "my runs é"
        self.out = folder / "out"
        self.runs.mkdir()
        self.out.mkdir()
        self.made = 0

    def config(self, shaped=False, seed=0, changes=None):
        config = {
            "env": {"name": "minigrid", "id": "DoorKey", "time_limit": "bootstrap", "threshold": 0.9},
            "agent": {"name": "ppo", "learning_rate": 0.001},
            "shaping": json.loads(json.dumps(self.POTENTIAL)) if shaped else {},
            **{"gamma": 0.99, "seed": seed, "steps": 1000, "label": None, "eval": {"every": 100}},
        }
        for key, value in (changes or {}).items():
            *parents, name = key.split(".")
            section = config
            for parent in parents:
                section = section.setdefault(parent, {})
            section[name] = value
        return config

    def run(
        self,
        score=1.0,
        *,
        shaped=False,
        seed=0,
        changes=None,
        solved_at=1000,
        train=None,
        final=None,
        **result,
    ):
        """The evaluations are 0 before step `solved_at`, and `score` from then on."""
        self.made += 1
        folder = self.runs / f"run{self.made:03}"
        folder.mkdir()
        (folder / "config.yaml").write_text(yaml.safe_dump(self.config(shaped, seed, changes)))
        result = {"format": 1, "status": "finished", "steps": 1000, "verdict": "guaranteed"} | result
        if result["status"] == "finished":
            result["eval"] = {"base_return": score, "discounted_base_return": score / 2, "success_rate": None}
            result["eval"] |= final or {}
            rows = [
                {"env_step": t}
                | {
                    f"eval/{key}": value * (t >= solved_at)
                    for key, value in result["eval"].items()
                    if value is not None
                }
                for t in range(100, 1001, 100)
            ]
            rows += [
                {"env_step": 10 * i, "train/base_return": base, "train/shaped_return": shaped_return}
                | {"shaping/potential/potential": i / 100 if shaped else None}
                | ({"shaping/potential/return": shaped_return - base} if shaped else {})
                for i, (base, shaped_return) in enumerate(train or [(i, i) for i in range(20)], 1)
            ]
            (folder / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        (folder / "result.json").write_text(json.dumps(result))
        return folder

    def seeds(self, scores, solved_at=None, **kwargs):
        for seed, score in enumerate(scores):
            self.run(score, seed=seed, solved_at=solved_at[seed] if solved_at else 1000, **kwargs)

    def audit(self, verdict, changes=None, **fields):
        self.made += 1
        folder = self.runs / f"audit{self.made:03}"
        folder.mkdir()
        config = self.config(shaped=True, changes=changes)
        settings = {key: config[key] for key in ("env", "shaping", "gamma")}
        audit = {"format": 1, "full": True, "verdict": verdict, "settings": settings} | fields
        (folder / "audit.json").write_text(json.dumps(audit))
        return folder

    def compare(self, *folders, figures=False, **kwargs):
        compare(folders or [self.runs], self.out, figures=figures, **kwargs)
        return json.loads((self.out / "summary.json").read_text())

    def groups(self, **kwargs):
        return {group["label"]: group for group in self.compare(**kwargs)["groups"]}


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)
