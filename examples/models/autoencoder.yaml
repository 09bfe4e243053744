# Sums up six readings in two numbers. One network explains the readings by the code, and another infers the code.
data:
  samples: shapes.csv
plates:
  i: rows(samples)
define:
  readings[i]: columns(samples.x1[i], samples.x6[i])
parameters:
  encoder: {type: "network(6, 16, 4)", activation: tanh}
  decoder: {type: "network(2, 16, 6)", activation: tanh}
  noise: {type: positive, start: 0.3}
variables:
  code[i]:
    type: vector(2)
    inversion: amortised(encoder(readings[i]))
    coupling: pathwise
factors:
  prior:
    is: code[i] ~ Normal(0, 1)
    weight: anneal(0.5, 1, 0.3)
  emit: readings[i] ~ Normal(decoder(code[i]), noise)
training:
  epochs: 2000
  rate: anneal(0.01, 0)
