"""The float64 reference, one module for each term of the energy."""
