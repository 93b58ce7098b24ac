"""report.html: a replay's verdicts and charts in one file that needs no network."""
