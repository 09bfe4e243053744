# Spins on a square lattice, which like to agree with their neighbours, in a field of rings.
constants:
  side: 400
plates:
  x: side
  y: side
variables:
  spin[x][y]: categorical(2)
factors:
  field: Energy(0.5 * cos(40 * sqrt(x * x + y * y) / side) * spin[x][y])
  across: Energy(0.6 * (spin[x][y] != spin[x+1][y]))
  down: Energy(0.6 * (spin[x][y] != spin[x][y+1]))
