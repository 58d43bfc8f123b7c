"""The families of statistics, and the built-in members of each."""
