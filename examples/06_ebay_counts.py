"""The mean number of bidders: a Poisson model understates its error, and the result says so.

    python 06_ebay_counts.py ebaycoins.csv

The 1,000 coin auctions are from Wegmann and Villani (2011), and are published as `ebaycoins` in the
R package SUdatasets.
"""

import sys

import matplotlib.pyplot as plt
import pandas as pd

import bootjack as bj

bidders = pd.read_csv(sys.argv[1])["NBidders"]
print(f"The variance is {bidders.var() / bidders.mean():.2f} times the mean.\n")

poisson = bj.bootstrap(bidders, scheme=bj.schemes.Parametric("poisson"), rng=1)
rows = bj.bootstrap(bidders, rng=1)
print(poisson, rows, sep="\n\n")

figure, (upper, lower) = plt.subplots(2, sharex=True, figsize=(6, 6), layout="constrained")
poisson.plot(upper).set_title("Poisson model")
rows.plot(lower).set_title("resampled rows")
figure.savefig("ebay_counts.png")
