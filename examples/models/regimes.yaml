# Quiet and busy spells in a daily count: a hidden Markov model. --task map gives the likeliest path.
data:
  tickets: tickets.csv
plates:
  t: rows(tickets)
  mood: [quiet, busy]
variables:
  spell[t]: categorical(mood)
parameters:
  move[mood]: simplex(mood)
  rate[mood]: positive
factors:
  start: spell[0] ~ Categorical([0.5, 0.5])
  step: spell[t] ~ Categorical(move[spell[t-1]])
  seen: tickets.count[t] ~ Poisson(rate[spell[t]])
