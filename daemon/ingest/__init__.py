"""From a source's records to the rows that each monitor sees."""
