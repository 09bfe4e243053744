# A curve of unknown form, fitted by a small network. Move `net` to a section `variables`,
# and the same file gives a posterior over its weights: see network-bayes.yaml.
data:
  trial: doses.csv
plates:
  i: rows(trial)
parameters:
  noise: {type: positive, start: 3}
  net: {type: "network(1, 8, 1)", activation: tanh}
factors:
  prior: net ~ Normal(0, 1)
  fit: trial.response[i] ~ Normal(30 + 20 * net(trial.dose[i] / 5 - 2), noise)
predict:
  at10: 30 + 20 * net(10 / 5 - 2)
  at40: 30 + 20 * net(40 / 5 - 2)
