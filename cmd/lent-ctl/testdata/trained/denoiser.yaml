# A network that finds the noise in a digit, at any level of noise.
data: {images: train.csv}
constants: {epochs: 600}
plates: {i: rows(images)}
parameters:
  denoiser: network(65, 256, 256, 64)
variables:
  scale[i]: {type: real, inversion: trivial}
  noise[i]: {type: vector(64), inversion: trivial}
define:
  noisy[i]: columns(images.p0[i], images.p63[i]) / 16 + exp(scale[i]) * noise[i]
  shrunk[i]: (noisy[i] - 0.3) / sqrt(0.1 + exp(2 * scale[i]))
factors:
  level: scale[i] ~ Normal(-1, 0.7)
  draw: noise[i] ~ Normal(0, 1)
  fit: noise[i] ~ Normal(denoiser(shrunk[i], scale[i]), 1)
training:
  epochs: epochs
