# A variational autoencoder on digits. Without its hidden layers it is probabilistic PCA.
data: {images: train.csv}
constants: {epochs: 600, rate: 0.01}
plates: {i: rows(images)}
define:
  pixels[i]: columns(images.p0[i], images.p63[i]) / 16
parameters:
  encoder: {type: "network(64, 64, 16)", activation: tanh}
  decoder: {type: "network(8, 64, 64)", activation: tanh}
  noise: {type: positive, start: 0.3}
variables:
  code[i]:
    type: vector(8)
    inversion: amortised(encoder(pixels[i]))
    coupling: pathwise
factors:
  prior: code[i] ~ Normal(0, 1)
  emit: pixels[i] ~ Normal(decoder(code[i]), noise)
training:
  epochs: epochs
  batch: 200
  rate: anneal(rate, 0)
