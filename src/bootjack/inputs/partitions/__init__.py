"""Data that are read a partition at a time: Parquet, large text files and Dask frames."""
