# LunarLander where only the landing counts, with a reward that needs tuning.
# shaping-lab tune search=reward config=examples/tuning/lander.yaml
# It needs `pip install '.[envpool]'`, and takes the preset's learner and 600,000 steps.
env: {name: envpool, id: LunarLander-v3, objective: "../lunar_lander.py:landing"}
eval: {every: 0, episodes: 20}
audit: {search_steps: 300_000}
shaping:
  distance: {fn: ../lunar_lander.py:nearer, scale: 100}
  speed: {fn: ../lunar_lander.py:slower, scale: 100}
  tilt: {fn: ../lunar_lander.py:straighter, scale: 100}
  legs: {fn: ../lunar_lander.py:touching, scale: 10}
  fuel: {fn: ../lunar_lander.py:main_engine, scale: 0.3}
  steering: {fn: ../lunar_lander.py:side_engines, scale: 0.03}
  hurry: {fn: lander.py:hurry, scale: 5}
  astray: {fn: lander.py:astray}
