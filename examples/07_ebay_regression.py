"""How many people bid in an eBay coin auction? A Poisson regression, bootstrapped in two ways.

    python examples/07_ebay_regression.py ebaycoins.csv [figure.png]

The 1,000 auctions are those of Wegmann and Villani (2011). They are published as `ebaycoins` in the
R package SUdatasets; save them from R with write.csv(SUdatasets::ebaycoins, "ebaycoins.csv").
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bootjack as bj


def poisson(coefficients, counts, design):
    predictor = design @ coefficients
    return counts * predictor - np.exp(predictor)


def one_rate(params, counts):
    return counts * np.log(params["rate"]) - params["rate"]


def main(path, figure=None):
    auctions = pd.read_csv(path)
    formula = "NBidders ~ ReservePriceFrac + PowerSeller"
    result = bj.regress(formula, auctions, family="poisson", rng=1)
    print(result, end="\n\n")
    print(result.derive(lambda b: {"PowerSeller rate ratio": np.exp(b["PowerSeller"])}), end="\n\n")

    # The same model from its likelihood, and then one rate for all auctions.
    design = np.column_stack([np.ones(len(auctions)), auctions[list(result.terms[1:])]])
    start = dict.fromkeys(result.terms, 0.0)
    print(bj.fit(poisson, (auctions.NBidders, design), start, n_resamples=1999, rng=1), end="\n\n")
    positive = {"rate": (0, None)}
    print(
        bj.fit(one_rate, auctions.NBidders, {"rate": 1}, bounds=positive, n_resamples=1999, rng=1)
    )

    _, axes = plt.subplots(1, 3, figsize=(12, 3.6), layout="constrained")
    for ax, term in zip(axes, result.terms, strict=True):
        result.plot(ax, term=term)
    if figure:
        plt.savefig(figure, dpi=120)
    else:
        plt.show()


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
