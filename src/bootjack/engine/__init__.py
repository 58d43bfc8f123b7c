"""The one replicate loop, and the passes over resamples that use it."""
