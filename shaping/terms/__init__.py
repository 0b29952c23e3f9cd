"""Reward terms: the base classes, potentials, the policy-invariant forms and the intrinsic rewards."""
