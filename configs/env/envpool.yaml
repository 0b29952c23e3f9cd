name: envpool
id: CartPole-v1
