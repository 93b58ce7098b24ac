"""Each module here is one value of the `augment` setting, and has one function:

    enlarge(rows, classes) -> rows, classes, virtual

`virtual` marks the rows that were made. The same input always gives the same result.
"""
