"""Load forecasts on an even grid of slots: a smoothing backbone, experts that correct it, their blend, and bands.

A *slot* is one step of the grid, and a *lead* is a horizon counted in slots.
"""
