"""Studies that repeat a bootstrap on samples from a known population."""
