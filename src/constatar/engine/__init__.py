"""A run: waves of units, their attempts, the ladder and integration."""
