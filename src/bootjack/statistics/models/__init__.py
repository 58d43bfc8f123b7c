"""The family of fitted statistics: regressions and likelihoods, refitted from the full fit."""
