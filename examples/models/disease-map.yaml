# The risk in each square of a map, from counts that are too small to be read alone.
data:
  squares: cases.csv
constants:
  rough: 0.3
plates:
  s: rows(squares)
  x: distinct(squares.x)
  y: distinct(squares.y)
variables:
  risk[x][y]: real
factors:
  level: risk[x][y] ~ Normal(0, 2)
  east: risk[x][y] ~ Normal(risk[prev(x)][y], rough)
  north: risk[x][y] ~ Normal(risk[x][prev(y)], rough)
  seen: squares.cases[s] ~ Poisson(0.005 * squares.people[s] * exp(risk[squares.x[s]][squares.y[s]]))
