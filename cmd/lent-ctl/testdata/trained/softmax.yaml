# Softmax regression on digits. The biases have no prior.
data: {train: train.csv}
plates: {i: rows(train)}
parameters:
  net: network(64, 10)
factors:
  decay: net.weights ~ Normal(0, 1)
  fit: train.label[i] ~ Categorical(softmax(net(columns(train.p0[i], train.p63[i]) / 16)))
training: {optimiser: natural}
