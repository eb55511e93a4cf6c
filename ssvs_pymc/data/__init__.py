"""Numbers: terms, rows, their cross-products, and the regression that is left to select in."""
