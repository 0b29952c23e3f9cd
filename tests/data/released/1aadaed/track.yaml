env:
  name: gym
  id: track.py:Track
  objective: info.arrived
  privileged: track.py:state
  wrappers: [{gymnasium.wrappers.TimeLimit: {max_episode_steps: 20}}]
shaping:
  right: {fn: info.right, scale: 0.05, form: anneal, anneal_share: 0.8}
  left: {fn: info.left, scale: 0}
  near: {potential: track.py:near}
