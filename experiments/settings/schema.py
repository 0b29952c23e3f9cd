"""The type, range and role of each setting. Their default values are in `configs`."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, TypeVar, overload

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from experiments.errors import BadInput, unknown


def _no_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


def _switch_or_coarse(value: Any) -> Any:
    try:
        return value if value == COARSE else TypeAdapter(bool).validate_python(value)
    except ValidationError:
        raise ValueError(f"expected true, false or {COARSE}") from None


_NUMBER = BeforeValidator(_no_boolean)
_LISTED = BeforeValidator(
    lambda value: value if isinstance(value, list) else [] if value is None else [value]
)
AUTO, COARSE = "auto", "coarse"
ON_IMAGES = [f"shaping.{name}.on_images" for name in ("rnd", "noveld", "icm", "ride", "e3b")]
FITTED = (
    *ON_IMAGES,
    *("n_envs", "env.normalize_obs", "env.rescale_actions", "env.flatten_frames"),
    *("agent.n_steps", "agent.batch_size", "agent.n_epochs", "agent.learning_rate", "agent.normalize_values"),
    *("agent.layer_norm", "agent.buffer_size", "agent.learning_starts", "agent.train_freq"),
    *("agent.gradient_steps", "agent.tau", "agent.target_update_interval", "agent.policy_kwargs.net_arch"),
)
"""These may be `auto` until a run starts, and then get the values that it stores."""
_UNTIL_FITTED = BeforeValidator(lambda value: 1 if value == AUTO else value)
_OFF_UNTIL_FITTED = BeforeValidator(lambda value: False if value == AUTO else value)
SUCCESS = "info.is_success"
Count = Annotated[int, Field(ge=1, le=10**15), _NUMBER]
CountOrZero = Annotated[int, Field(ge=0, le=10**15), _NUMBER]
Share = Annotated[float, Field(ge=0, le=1), _NUMBER]
PositiveShare = Annotated[Share, Field(gt=0)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), _NUMBER]
NotNegative = Annotated[float, Field(ge=0, allow_inf_nan=False), _NUMBER]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


@dataclass(frozen=True)
class Role:
    """What a setting means to the commands. A role covers all keys below its own, unless they have one."""

    changes: Literal["task", "variant", "run", "nothing"]
    """What another value makes: another task, another variant of the task, another run of the variant
    (as a seed does), or the same run, which `resume=true` then finds."""
    text: bool = False
    """A path or a name, which is never read as a number."""
    evaluate: bool = False
    """Whether `evaluate` may change it for a trained run."""
    searchable: bool = True
    """Whether `tune` may search it. If that changed what is measured, it would pick the easiest measure."""
    absent: Any = ...
    """For a setting that a stored run may lack: the value that the run then had."""
    part: str = ""
    """In a section whose keys are open, the key that the role is for. `*` stands for any name."""


TASK = Role("task", evaluate=True, searchable=False)
VARIANT = Role("variant")
PRESENTATION = Role("variant", evaluate=True)
RUN = Role("run", evaluate=True)
NOTHING = Role("nothing", searchable=False)


class Env(Section):
    name: Annotated[str, TASK]
    id: Annotated[str, replace(TASK, text=True)]
    engine: Annotated[Literal["auto", "compiled", "reference"], RUN]
    time_limit: Annotated[Literal["bootstrap", "terminate"], TASK]
    kwargs: Annotated[dict[str, Any], TASK]
    normalize_obs: Annotated[bool | str, BeforeValidator(_switch_or_coarse), _UNTIL_FITTED, VARIANT]
    normalize_reward: Annotated[bool, PRESENTATION]
    reward_scale: Annotated[Positive, PRESENTATION]
    threshold: Annotated[float | None, RUN]
    objective: Annotated[str | None, replace(TASK, text=True, absent=None)] = None
    success: Annotated[str, Field(pattern=r"^info\..+"), replace(TASK, text=True, absent=SUCCESS)] = SUCCESS
    privileged: Annotated[str | None, replace(PRESENTATION, text=True, absent=None)] = None
    wrappers: Annotated[list[str | dict[str, dict[str, Any] | None]], _LISTED, replace(TASK, absent=[])] = []
    frame_stack: Annotated[Count, Field(le=256), Role("variant", absent=1)] = 1
    past_actions: Annotated[CountOrZero, Field(le=256), Role("variant", absent=0)] = 0
    rescale_actions: Annotated[bool, _UNTIL_FITTED, Role("variant", absent=False)] = False
    flatten_frames: Annotated[bool, _OFF_UNTIL_FITTED, Role("variant", absent=True)] = True
    processes: Annotated[CountOrZero, Field(le=1024), replace(NOTHING, evaluate=True, absent=0)] = 0
    observe: Annotated[list[str], _LISTED, Role("variant", absent=[])] = []
    arrays: Annotated[Literal["numpy", "native"], replace(PRESENTATION, absent="numpy", searchable=False)] = (
        "numpy"
    )
    position: Annotated[tuple[int | str, int | str] | None, replace(NOTHING, evaluate=True, absent=None)] = (
        None
    )
    # Only some tasks have the rest.
    make: Annotated[str | None, replace(TASK, text=True)] = None
    levels: Annotated[Annotated[Count, Field(le=1_000_000)] | None, PRESENTATION] = None
    hold_out: Annotated[bool, replace(PRESENTATION, absent=False)] = False
    inputs: Annotated[list[Literal["view", "colors", "direction", "mission"]], VARIANT] = []
    file: Annotated[str | None, replace(TASK, text=True)] = None
    priors: Annotated[list[tuple[Positive, Positive]], TASK] = []
    pulls: Annotated[Count, TASK] = 1
    show_belief: Annotated[bool, Role("variant", absent=True)] = True

    @property
    def shows_the_past(self) -> bool:
        return self.frame_stack > 1 or self.past_actions > 0


class Advice(Section):
    gamma: Annotated[Share | None, Role("variant", absent=None)] = None
    strength: Annotated[Positive, Role("variant", absent=1.0)] = 1.0
    anneal_share: Annotated[PositiveShare, Role("variant", absent=0.8)] = 0.8


class Reward(Section):
    terms: Annotated[
        str | None, Field(pattern=r"^info\.[^*]*\*[^*]*$"), Role("variant", text=True, absent=None)
    ] = None
    objective_scale: Annotated[NotNegative, Role("variant", absent=1.0)] = 1.0
    floor: Annotated[float | None, _NUMBER, Role("variant", absent=None)] = None
    form: Annotated[
        Literal["raw", "advice", "anneal", "bampf", "pbim", "grm"] | None, Role("variant", absent=None)
    ] = None
    advice: Annotated[Advice, VARIANT] = Advice()


class Bound(Section):
    fn: str
    args: dict[str, Any] = {}
    max: Annotated[float | None, _NUMBER] = None
    min: Annotated[float | None, _NUMBER] = None
    per: Literal["step", "episode"] = "step"


class Eval(Section):
    every: Annotated[CountOrZero, replace(RUN, searchable=False)]
    episodes: Annotated[Count, Field(le=1_000_000)]
    deterministic: bool
    max_steps: Annotated[Count | None, replace(PRESENTATION, searchable=False, absent=None)]


class Wandb(Section):
    mode: Literal["auto", "online", "offline", "disabled"]
    project: Annotated[str, replace(NOTHING, text=True, evaluate=True)]
    entity: Annotated[str | None, replace(NOTHING, text=True, evaluate=True)]


class Checkpoint(Section):
    every: CountOrZero


class Audit(Section):
    enabled: bool
    levels: Annotated[Count, Field(le=1000)]
    max_states: Annotated[Count, Field(le=5_000_000)]
    search_steps: Annotated[CountOrZero | None, replace(NOTHING, evaluate=True, absent=None)] = None
    train_steps: Annotated[CountOrZero | None, replace(NOTHING, evaluate=True, absent=None)] = None
    fail_on: Annotated[Literal["answer", "verdict", "exploit"], NOTHING] = "answer"
    policies: Annotated[dict[str, str], NOTHING, replace(NOTHING, part="*", text=True)] = {}


class Settings(Section):
    env: Annotated[Env, TASK]
    agent: Annotated[
        dict[str, Any],
        VARIANT,
        Role("run", part="learner", text=True),
        Role("variant", part="policy", text=True),
        Role("run", part="cuda_graphs", absent=False),
        Role("variant", part="normalize_values", absent=False),
        Role("variant", part="layer_norm", absent=False),
        Role("variant", part="double", absent=False),
        Role("variant", part="dueling", absent=False),
    ]
    shaping: Annotated[
        dict[str, dict[str, Any]],
        VARIANT,
        Role("variant", part="*.fn", text=True),
        Role("variant", part="*.potential", text=True),
        Role("variant", part="*.key", text=True),
        Role("variant", part="*.form", absent=None),
        Role("variant", part="*.gamma", absent=None),
        Role("variant", part="*.episodic", absent=True),
        Role("variant", part="*.on_images", absent="small"),
        Role("variant", part="*.new_share", absent=None),
        Role("variant", part="*.events", text=True, absent=None),
        Role("variant", part="*.event_weight", absent=20.0),
        Role("variant", part="*.from_start", absent=False),
        Role("variant", part="*.ignore_noise", absent=False),
    ]
    reward: Annotated[Reward, VARIANT] = Reward()
    limits: Annotated[
        dict[str, Bound],
        replace(TASK, absent={}),
        replace(TASK, part="*.fn", text=True),
        replace(TASK, part="*.per", absent="step"),
        # A sweep over a bound is one table.
        replace(PRESENTATION, part="*.max", absent=None, searchable=False),
        replace(PRESENTATION, part="*.min", absent=None, searchable=False),
    ] = {}
    gamma: Annotated[PositiveShare, Role("task")]
    seed: Annotated[CountOrZero, Field(lt=2**32), replace(RUN, searchable=False)]
    steps: Annotated[Count, Role("variant", searchable=False)]
    n_envs: Annotated[Count, Field(le=16_384), _UNTIL_FITTED, VARIANT]
    device: Annotated[Literal["auto", "cpu", "cuda"], RUN]
    out: Annotated[str, replace(NOTHING, text=True, evaluate=True)]
    label: Annotated[str | None, Role("run", text=True, searchable=False)]
    resume: Annotated[bool, NOTHING]
    init_from: Annotated[str | None, Role("run", text=True, searchable=False, absent=None)] = None
    eval: Annotated[Eval, replace(PRESENTATION, searchable=False)]
    wandb: Annotated[Wandb, replace(NOTHING, evaluate=True)]
    checkpoint: Annotated[Checkpoint, NOTHING]
    audit: Annotated[Audit, RUN]
    tensorboard: Annotated[bool, replace(NOTHING, absent=False)] = False
    notes: Annotated[dict[str, Any], Role("variant", absent={})] = {}


T = TypeVar("T")


@overload
def checked(kind: type[T], value: Any, key: str = "") -> T: ...
@overload
def checked(kind: Any, value: Any, key: str = "") -> Any: ...
def checked(kind: Any, value: Any, key: str = "") -> Any:
    """`value` as a `kind`, or an error that names the setting."""
    is_section = isinstance(kind, type) and issubclass(kind, BaseModel)
    config = None if is_section else ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True)
    try:
        return TypeAdapter(kind, config=config).validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"] if is_section else ()))
        name = ".".join(filter(None, [key, name]))
        if first["type"] == "missing":
            raise BadInput(f"{name} is missing") from None
        advice = first["msg"].replace("Input should", "must")
        if str(first["input"]).startswith("lin_"):
            advice += ". Give a number: agent.decay_rate=true is RL Zoo's lin_ for the learning rate"
        raise BadInput(f"{name}={str(first['input'])[:200]}: {advice}") from None


def checked_arguments(
    function: Callable[..., Any],
    values: Mapping[str, Any],
    prefix: str,
    ranges: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """`values` as arguments of `function`, checked against `ranges` or else its annotations."""
    parameters = inspect.signature(function).parameters
    result = {}
    for name, value in values.items():
        if name not in parameters or name.startswith("_"):
            raise unknown(f"setting {prefix}.{name}", name, parameters)
        result[name] = checked(
            (ranges or {}).get(name, parameters[name].annotation), value, f"{prefix}.{name}"
        )
    return result
