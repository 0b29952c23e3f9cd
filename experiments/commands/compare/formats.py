"""The parts of config.yaml, result.json and audit.json that a comparison reads."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, FiniteFloat

Section = Annotated[dict[str, Any], BeforeValidator(lambda value: value or {})]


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


class Evaluation(BaseModel):
    base_return: FiniteFloat
    discounted_base_return: float | None = None
    success_rate: float | None = None
    watching: float | None = None
    exact_value: float | None = None
    bayes_value: float | None = None
    regret: float | None = None


class Result(BaseModel):
    status: Literal["running", "finished", "failed", "interrupted"]
    steps: int | None = None
    verdict: str | None = None
    error: str | None = None
    sources: Section = {}
    eval: Evaluation | None = None


class Witness(BaseModel):
    text: str = ""
    gif: str | None = None


class Audited(BaseModel):
    env: Section = {}
    shaping: Section = {}
    gamma: Any = None


class Audit(BaseModel):
    verdict: str
    full: bool = False
    summary: str = ""
    checks: dict[str, bool | None] = {}
    regret: float | None = None
    keeps_state: bool | None = None  # None where no term was solved as a black box
    notes: list[str] = []
    repair: str | None = None
    settings: Audited = Audited()
    sources: Section = {}
    witness: Witness | None = None
