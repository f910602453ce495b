"""The eight stages. Each takes frozen values and returns frozen values."""
