"""Reward shaping for Stable-Baselines3 and Gymnasium. The names in `__all__` are the public library."""

from shaping import numba_cache as _  # noqa: F401  (It must come before any compiled function.)
from shaping.auditing.api import audit
from shaping.auditing.report import Report
from shaping.exact.bandit import Bandit
from shaping.exact.bayes import solve
from shaping.exact.mdp import FiniteMDP
from shaping.exact.prior import FinitePrior
from shaping.flawed import DiscountMismatch, Progress, StalePotential, TerminalMismatch
from shaping.forms import with_form
from shaping.history import Bonus
from shaping.intrinsic.explore import Explore
from shaping.intrinsic.neural import E3B, ICM, RIDE, RND, NovelD
from shaping.intrinsic.record import BestSoFar
from shaping.intrinsic.tabular import Count, Entropy, EpisodicCount, InformationGain, NegativeSurprise
from shaping.learned import LearnedPotential
from shaping.potential import Potential, PotentialShaping
from shaping.replay import ForgetAnnealed
from shaping.step import Step
from shaping.term import Context, FunctionTerm, ShapingError, Term, View
from shaping.vector import ShapedVectorEnv
from shaping.wrapper import ShapedVecEnv

__all__ = [
    "E3B",
    "ICM",
    "RIDE",
    "RND",
    "Bandit",
    "BestSoFar",
    "Bonus",
    "Context",
    "Count",
    "DiscountMismatch",
    "Entropy",
    "EpisodicCount",
    "Explore",
    "FiniteMDP",
    "FinitePrior",
    "ForgetAnnealed",
    "FunctionTerm",
    "InformationGain",
    "LearnedPotential",
    "NegativeSurprise",
    "NovelD",
    "Potential",
    "PotentialShaping",
    "Progress",
    "Report",
    "ShapedVecEnv",
    "ShapedVectorEnv",
    "ShapingError",
    "StalePotential",
    "Step",
    "Term",
    "TerminalMismatch",
    "View",
    "audit",
    "solve",
    "with_form",
]
