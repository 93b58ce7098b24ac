"""From fields to records, by a source's settings: which field is what, and whose reading it is."""
