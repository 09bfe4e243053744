# A regression with an effect for each farm, by maximum likelihood.
data:
  plots: yields.csv
plates:
  i: rows(plots)
  farm: distinct(plots.farm)
variables:
  effect[farm]: real
parameters:
  gain: vector(3)
  between: positive
  within: positive
define:
  fixed[i]: dot(gain, [1, plots.rain[i], plots.fertiliser[i]])
factors:
  farms: effect[farm] ~ Normal(0, between)
  seen: plots.yield[i] ~ Normal(fixed[i] + effect[plots.farm[i]], within)
