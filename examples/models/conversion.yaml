# The conversion rates of two versions of a page, with no table at all.
constants:
  visits: [1200, 1150]
  orders: [48, 71]
plates:
  page: 2
variables:
  rate[page]: probability
factors:
  prior: rate[page] ~ Beta(1, 1)
  seen: orders[page] ~ Binomial(visits[page], rate[page])
