"""The teacher: Gaussian processes whose settings are sampled rather than optimised."""
