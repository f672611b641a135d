"""Holds a result against the reference, and names the likely mistake."""
