# What each photo shows, from workers who each confuse the labels in their own way.
data:
  votes: labels.csv
plates:
  v: rows(votes)
  photo: distinct(votes.photo)
  worker: distinct(votes.worker)
  animal: distinct(votes.label)
variables:
  truth[photo]: categorical(animal)
parameters:
  share: simplex(animal)
  confusion[worker][animal]: simplex(animal)
factors:
  prior: truth[photo] ~ Categorical(share)
  vote: votes.label[v] ~ Categorical(confusion[votes.worker[v]][truth[votes.photo[v]]])
