"""An A/B test with several rows for each user, where resampling rows finds false wins."""

import numpy as np
import pandas as pd

import bootjack as bj

rng = np.random.default_rng(3)
user = np.repeat(np.arange(900), rng.geometric(0.15, 900))
visits = pd.DataFrame(
    {
        "user": user,
        "variant": np.array(["control", "same again", "better"])[user % 3],
        "spend": rng.gamma(4, size=900)[user] * rng.gamma(2, size=user.size),
    }
)
visits.loc[visits["variant"] == "better", "spend"] *= 1.25

control, same = (visits[visits["variant"] == name] for name in ("control", "same again"))
by_row = bj.compare(same, control, columns="spend", contrast="lift", rng=1)
by_user = bj.compare(same, control, columns="spend", contrast="lift", cluster="user", rng=1)
print(by_row, by_user, sep="\n\n", end="\n\n")

variants = bj.bootstrap(visits, columns="spend", by="variant", cluster="user", rng=1)
lifts = variants.contrasts("control", "lift")
print(variants, lifts, sep="\n\n")
lifts.plot(kind="forest").figure.savefig("ab_test.png")
