# Skill from who beat whom, and the odds of a game between two of the players.
data:
  games: games.csv
plates:
  g: rows(games)
  player: distinct(games.winner, games.loser)
variables:
  skill[player]: real
factors:
  prior: skill[player] ~ Normal(0, 2)
  won: true ~ Probit(skill[games.winner[g]] - skill[games.loser[g]])
predict:
  final: Probit(skill["p0"] - skill["p1"])
