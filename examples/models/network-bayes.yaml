# network.yaml with a posterior over the weights, so that each prediction has an error bar.
data:
  trial: doses.csv
plates:
  i: rows(trial)
parameters:
  noise: {type: positive, start: 3}
variables:
  net: {type: "network(1, 8, 1)", activation: tanh}
factors:
  prior: net ~ Normal(0, 1)
  fit: trial.response[i] ~ Normal(30 + 20 * net(trial.dose[i] / 5 - 2), noise)
predict:
  at10: 30 + 20 * net(10 / 5 - 2)
  at40: 30 + 20 * net(40 / 5 - 2)
