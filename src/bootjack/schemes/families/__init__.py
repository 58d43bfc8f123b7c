"""The table of named families for the parametric bootstrap."""

from bootjack.schemes.families import continuous, counts
from bootjack.schemes.families.family import Family

FAMILIES: dict[str, Family] = {
    "normal": continuous.Normal(),
    "lognormal": continuous.Lognormal(),
    "exponential": continuous.Exponential(),
    "gamma": continuous.Gamma(),
    "weibull": continuous.Weibull(),
    "laplace": continuous.Laplace(),
    "t": continuous.StudentT(),
    "uniform": continuous.Uniform(),
    "poisson": counts.Poisson(),
    "binomial": counts.Binomial(),
    "negative_binomial": counts.NegativeBinomial(),
}
