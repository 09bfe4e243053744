# One hidden layer on digits.
data: {train: train.csv, test: test.csv}
plates: {i: rows(train), j: rows(test)}
parameters:
  net: network(64, 64, 10)
factors:
  decay: net.weights ~ Normal(0, 3)
  fit: train.label[i] ~ Categorical(softmax(net(columns(train.p0[i], train.p63[i]) / 16)))
predict:
  label[j]: Categorical(softmax(net(columns(test.p0[j], test.p63[j]) / 16)))
