"""The reciprocal part of Ewald's sum."""
