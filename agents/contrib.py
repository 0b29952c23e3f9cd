"""sb3-contrib's two kinds of PPO, with value heads."""

import sb3_contrib

from agents.ppo_value_heads import OnPolicyValueHeads


class RecurrentPPO(OnPolicyValueHeads, sb3_contrib.RecurrentPPO):
    pass


class MaskablePPO(OnPolicyValueHeads, sb3_contrib.MaskablePPO):
    pass
