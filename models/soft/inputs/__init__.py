"""From raw readings to the features that a soft sensor learns from."""
