"""The parts of config.yaml, result.json, audit.json and tune.json that a comparison reads."""

from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, FiniteFloat, ValidationError

from experiments.commands.compare.text import one_line
from experiments.errors import BadInput
from experiments.settings.files import read_mapping
from experiments.settings.stored import upgraded
from shaping.auditing.answers import answer_of

Model = TypeVar("Model", bound=BaseModel)
Section = Annotated[dict[str, Any], BeforeValidator(lambda value: value or {})]


class Unreadable(Exception):
    """A file is missing or damaged. The message names it."""


def load(file: Path, model: type[Model]) -> Model:
    try:
        data = read_mapping(file, "file")
    except BadInput as error:
        raise Unreadable(
            one_line(str(error).replace(f"file={file}", file.name).replace(str(file), file.name))
        ) from error
    if file.suffix == ".json" and data.get("format", 1) != 1:
        raise Unreadable(f"{file.name} has format {data['format']!r}, and this version reads format 1")
    try:
        return model.model_validate(upgraded(data) if model is Config else data)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise Unreadable(one_line(f"{file.name}, {key}: {first['msg'].lower()}")) from error


class Config(BaseModel, extra="allow"):
    """Loosely typed, since a job that was refused keeps the values it was refused for."""

    env: Section
    agent: Section
    shaping: Section
    gamma: Any
    seed: Any
    steps: Any
    label: Any = None
    eval: Section = {}


class Evaluation(BaseModel, extra="allow"):
    base_return: FiniteFloat
    discounted_base_return: float | None = None
    success_rate: float | None = None
    success_once: float | None = None
    watching: float | None = None
    exact_value: float | None = None
    bayes_value: float | None = None
    regret: float | None = None
    cut_episodes: int | None = None
    returns: list[float] = []


class LimitOutcome(BaseModel):
    value: float | None = None
    met: bool
    price: float
    max: float | None = None
    min: float | None = None


class Pretraining(BaseModel):
    steps: int
    variant: str


class Result(BaseModel):
    status: Literal["running", "finished", "failed", "interrupted"]
    steps: int | None = None
    verdict: str | None = None
    error: str | None = None
    sources: Section = {}
    modules: Section = {}
    data: Section = {}
    code: dict[str, str] = {}
    init_from: Pretraining | None = None
    limits: dict[str, LimitOutcome] = {}
    fitted: list[str] = []
    chosen: list[str] = []
    eval: Evaluation | None = None
    eval_levels_trained_on: int | None = None


class Witness(BaseModel):
    text: str = ""
    gif: str | None = None


class Audited(BaseModel):
    env: Section = {}
    reward: Section = {}
    limits: Section = {}
    shaping: Section = {}
    gamma: Any = None


class Played(BaseModel):
    base_value: float | None = None
    shaped_value: float | None = None
    base_return: float | None = None


class Exploit(BaseModel):
    shortfall: str | None = None
    silent: list[str] = []
    doubt: str | None = None
    found: bool = False
    best_for_base: Played | None = None
    best_for_shaped: Played | None = None
    loss: float | None = None
    interval: tuple[float, float] | None = None
    blame: Annotated[dict[str, float | None], BeforeValidator(lambda value: value or {})] = {}
    safe_scale: float | None = None
    steps: int | None = None


class Checks(BaseModel):
    form: bool | None = None
    terminal: bool | None = None
    discount: bool | None = None


class Audit(BaseModel):
    verdict: str
    full: bool = False
    summary: str = ""
    checks: Checks = Checks()
    regret: float | None = None
    regret_share: float | None = None
    complete: bool = True
    keeps_state: bool | None = None  # None where no term was solved as a black box
    notes: list[str] = []
    repair: str | None = None
    settings: Annotated[Audited, BeforeValidator(upgraded)] = Audited()
    sources: Section = {}
    modules: Section = {}
    data: Section = {}
    code: dict[str, str] = {}
    witness: Witness | None = None
    exploit: Exploit | None = None

    @property
    def answer(self) -> str:
        return answer_of(self.model_dump(include={"verdict", "regret_share", "complete", "exploit"}))

    @property
    def exploited(self) -> bool:
        return self.exploit is not None and self.exploit.found


class Fresh(BaseModel):
    seeds: list[int] = []
    failed: int = 0
    mean: float | None = None


class Tuned(BaseModel):
    objective: str = "final"
    trial: int | None = None
    params: Section = {}
    picked_on: float | None = None
    fresh: Fresh = Fresh()
