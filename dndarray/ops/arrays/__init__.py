"""Making, converting, describing and printing arrays."""
