"""The search for a policy that the shaped reward prefers and the objective does not."""
