"""A design from rows that are never in memory together."""
