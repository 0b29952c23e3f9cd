env: {name: gym, id: "shop.py:Shop", objective: info.sales}
shaping:
  waste: {fn: info.waste, scale: -0.5, schedule: {0: 0, 200: 1}}
  habit: {fn: "shop.py:Habit", scale: 0.1}
reward: {floor: -0.5}
limits:
  waste: {fn: info.waste, max: 0.1}
