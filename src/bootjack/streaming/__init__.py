"""The bootstrap of data that are never in memory at once.

Passes over the partitions reduce the rows to what the statistics read: sums, or a band of ranks.
Estimators over those then go through the same plan, loop and intervals as any others.
"""
