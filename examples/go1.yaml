# A quadruped must follow a commanded velocity. Tracking it is the objective, and the rest of the
# simulator's reward is the shaping. Each value in `info` already has the simulator's weight.
# pip install '.[envpool]'
# shaping-lab config=examples/go1.yaml
env:
  name: envpool
  id: Go1JoystickFlatTerrain-v1
  objective: info.reward_tracking_lin_vel
  observe: state
  normalize_obs: true
  reward_scale: 0.02
shaping:
  tracking_ang_vel: {fn: info.reward_tracking_ang_vel}
  lin_vel_z: {fn: info.reward_lin_vel_z}
  ang_vel_xy: {fn: info.reward_ang_vel_xy}
  orientation: {fn: info.reward_orientation}
  dof_pos_limits: {fn: info.reward_dof_pos_limits}
  pose: {fn: info.reward_pose}
  termination: {fn: info.reward_termination}
  stand_still: {fn: info.reward_stand_still}
  torques: {fn: info.reward_torques}
  action_rate: {fn: info.reward_action_rate}
  energy: {fn: info.reward_energy}
  feet_clearance: {fn: info.reward_feet_clearance}
  feet_height: {fn: info.reward_feet_height}
  feet_slip: {fn: info.reward_feet_slip}
  feet_air_time: {fn: info.reward_feet_air_time}
agent: {policy_kwargs: {log_std_init: -1}}
gamma: 0.97
eval: {episodes: 8}
