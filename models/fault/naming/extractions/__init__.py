"""Feature extraction. Each module here is one value of the `features` setting, and has one function:

    axes(rows, classes) -> [column, feature]

The rows may have fewer classes or rows than any method would like. There is always at least one feature.
"""
