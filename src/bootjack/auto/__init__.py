"""The rule behind ``method="auto"``. It reads the statistic, the scheme and the data.

`prefer` chooses before resampling, so that the right evidence is gathered in one pass. `confirm`
looks at that evidence, and falls back where the preferred method cannot work.
"""

from bootjack.auto.choice import prefer
from bootjack.auto.fallbacks import confirm

__all__ = ["confirm", "prefer"]
