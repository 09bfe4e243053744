# Fills in the empty cells of digits, with the parameters that denoiser.yaml learned.
data: {masked: masked.csv}
constants: {last: 0.2, steps: 30}
plates: {j: rows(masked)}
parameters:
  denoiser: network(65, 256, 256, 64)
variables:
  image[j]:
    type: vector(64)
    inversion:
      is: proximal(seen)
      denoiser: denoiser((image[j] - 0.3) / sqrt(0.1 + level^2), log(level))
      levels: falling(1, last, 5)
      steps: steps
factors:
  seen: columns(masked.p0[j], masked.p63[j]) / 16 ~ Normal(image[j], 0.01)
