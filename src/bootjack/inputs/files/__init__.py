"""From a file, as people and spreadsheets save it, to columns of numbers.

`reader.read_columns` is the way in. What is certain is read, and what is ambiguous is refused with
the option that settles it.
"""
