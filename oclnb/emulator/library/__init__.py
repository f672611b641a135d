"""What instructions and built-in functions compute, on the values of many lanes at once."""
