# A posterior over the weights of a network, on standardised columns x1, x2, ... and y.
data: {train: train.csv, test: test.csv}
constants: {epochs: 2000, rate: 0.01}
plates: {i: rows(train), j: rows(test)}
variables:
  net: network(8, 50, 1)
parameters:
  noise: {type: positive, start: 0.1}
factors:
  prior: net ~ Normal(0, 1)
  fit: train.y[i] ~ Normal(net(columns(train.x1[i], train.x8[i])), noise)
predict:
  y[j]: Normal(net(columns(test.x1[j], test.x8[j])), noise)
training:
  epochs: epochs
  batch: 128
  rate: anneal(rate, 0)
