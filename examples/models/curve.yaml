# A saturating curve with error bars on its two numbers, and the response at a dose that was not tried.
data:
  trial: doses.csv
plates:
  i: rows(trial)
variables:
  top: {type: real, start: 30}
  half: {type: real, start: 1}
parameters:
  noise: positive
factors:
  fit: trial.response[i] ~ Normal(top * trial.dose[i] / (half + trial.dose[i]), noise)
predict:
  at40: top * 40 / (half + 40)
