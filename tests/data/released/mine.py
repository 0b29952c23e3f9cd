def lean(step):
    return -abs(step.next_obs[:, 2])


def first(obs):
    return obs[:, 0]
