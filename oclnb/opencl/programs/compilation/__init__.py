"""The calls into a driver's compiler, and the cache that spares them."""
