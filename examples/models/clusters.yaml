# Three kinds of order, by maximum likelihood. No start is needed.
data:
  orders: orders.csv
constants:
  kinds: 3
plates:
  i: rows(orders)
  k: kinds
variables:
  kind[i]: categorical(k)
parameters:
  share: simplex(k)
  centre[k]: vector(2)
  spread[k]: covariance(2)
factors:
  pick: kind[i] ~ Categorical(share)
  emit: vec(orders.items[i], orders.value[i]) ~ MvNormal(centre[kind[i]], spread[kind[i]])
