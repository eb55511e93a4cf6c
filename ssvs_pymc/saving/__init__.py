"""A fit as one netCDF file of numbers and JSON. docs/saving.md describes the format."""
