# Give it --parameters from a run of learn.yaml, and --observe x=0.6 or --observe y=0.6.
parameters:
  net: {type: "network(2, 12, 1)", activation: tanh}
variables:
  x: {type: real, start: 0.5, inversion: solver(curve)}
  y: {type: real, start: 0.5, inversion: solver(curve)}
factors:
  curve: 0 ~ Normal(net(x, y), 0.02)
