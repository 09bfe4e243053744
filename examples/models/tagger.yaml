# The part of speech of each word: a conditional random field. The last sentence has no tags, and gets them.
data:
  text: words.csv
plates:
  i: rows(text)
  word: distinct(text.word)
  tag: distinct(text.tag)
variables:
  label[i]: categorical(tag)
parameters:
  fit[word]: vector(tag)
  follow[tag]: vector(tag)
factors:
  small fit: fit[word] ~ Normal(0, 2)
  small follow: follow[tag] ~ Normal(0, 2)
  word: Energy(-fit[text.word[i]][label[i]])
  pair:
    is: Energy(-follow[label[i-1]][label[i]])
    where: text.sentence[i] == text.sentence[i-1]
observe:
  label[i]:
    is: text.tag[i]
    normalised: true
