"""What `import plantwatch` offers: the commands' work, on DataFrames."""
