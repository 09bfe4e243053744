# clusters.yaml with priors on its parameters. Of eight kinds, those that are not needed empty out.
data:
  orders: orders.csv
plates:
  i: rows(orders)
  k: 8
variables:
  kind[i]: categorical(k)
  share: simplex(k)
  centre[k]: vector(2)
  tightness[k]: precision(2)
factors:
  few: share ~ Dirichlet(0.01)
  prior: joint(centre[k], tightness[k]) ~ NormalWishart([6, 45], 0.05, 3, diag([0.3, 0.01]))
  pick: kind[i] ~ Categorical(share)
  emit: vec(orders.items[i], orders.value[i]) ~ MvNormal(centre[kind[i]], inverse(tightness[kind[i]]))
