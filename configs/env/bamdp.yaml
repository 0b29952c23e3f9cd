# A finite prior over MDPs of your own.
name: bamdp
id: bamdp
file: null
show_belief: true
