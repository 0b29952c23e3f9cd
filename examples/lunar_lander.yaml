# LunarLander's own reward, taken apart. The objective is the landing, and the terms add up to the rest.
# shaping-lab config=examples/lunar_lander.yaml
env:
  name: gym
  id: LunarLander-v3
  objective: lunar_lander.py:landing
shaping:
  distance: {fn: lunar_lander.py:nearer, scale: 100}
  speed: {fn: lunar_lander.py:slower, scale: 100}
  tilt: {fn: lunar_lander.py:straighter, scale: 100}
  legs: {fn: lunar_lander.py:touching, scale: 10}
  main_engine: {fn: lunar_lander.py:main_engine, scale: 0.3}
  side_engines: {fn: lunar_lander.py:side_engines, scale: 0.03}
