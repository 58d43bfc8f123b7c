"""Ways of resampling. Pass one as ``scheme=``."""

from bootjack.schemes.ordinary import Ordinary

__all__ = ["Ordinary"]
