# The ability of each pupil, and how hard and how telling each question is.
data:
  exam: answers.csv
plates:
  a: rows(exam)
  pupil: distinct(exam.pupil)
  question: distinct(exam.question)
variables:
  ability[pupil]: real
parameters:
  difficulty[question]: real
  sharpness[question]: positive
factors:
  prior: ability[pupil] ~ Normal(0, 1)
  answer: exam.correct[a] ~ Logit(sharpness[exam.question[a]] * (ability[exam.pupil[a]] - difficulty[exam.question[a]]))
