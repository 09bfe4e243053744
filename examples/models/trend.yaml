# A level with a slope that drifts. The empty cells, the last four weeks among them, are predicted.
data:
  weekly: sales.csv
plates:
  t: rows(weekly)
variables:
  level[t]: real
  slope[t]: real
parameters:
  noise: positive
  jump: positive
  bend: positive
factors:
  first level: level[0] ~ Normal(100, 50)
  first slope: slope[0] ~ Normal(0, 10)
  move: level[t] ~ Normal(level[t-1] + slope[t-1], jump)
  turn: slope[t] ~ Normal(slope[t-1], bend)
  seen: weekly.sales[t] ~ Normal(level[t], noise)
