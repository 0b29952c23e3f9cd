name: caterpillar
id: caterpillar
show_belief: true
