# Tells bumps from dips by their six readings. Rows without a label are predicted.
data:
  samples: shapes.csv
plates:
  i: rows(samples)
  shape: [bump, dip]
parameters:
  net: network(6, 16, shape)
factors:
  decay: net.weights ~ Normal(0, 3)
  fit: samples.shape[i] ~ Categorical(softmax(net(columns(samples.x1[i], samples.x6[i]))))
