"""Hand a wrapper's figures to Stable-Baselines3's logger."""

from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Image
from stable_baselines3.common.vec_env import unwrap_vec_wrapper

from shaping.terms.base import ShapingError
from shaping.wrappers.vec_env import ShapedVecEnv


class LogTerms(BaseCallback):
    """Records `pop_metrics` of the learner's `ShapedVecEnv`, as means since the logger last wrote."""

    def _on_training_start(self) -> None:
        if (shaped := unwrap_vec_wrapper(self.training_env, ShapedVecEnv)) is None:
            raise ShapingError("LogTerms needs a learner whose environment is, or wraps, a ShapedVecEnv")
        self._shaped = shaped

    def _on_step(self) -> bool:
        return True

    def _on_rollout_end(self) -> None:
        metrics = self._shaped.pop_metrics()
        del metrics["train/episodes"]
        for name, value in metrics.items():
            self.logger.record_mean(name, value)
        for name, pixels in self._shaped.images.items():
            self.logger.record(name, Image(pixels, "HWC"), exclude=("stdout", "log", "json", "csv"))
