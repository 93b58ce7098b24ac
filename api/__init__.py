"""plantwatch as a library: `replay` and `estimate` on pandas DataFrames. Nothing is loaded until it is used."""
