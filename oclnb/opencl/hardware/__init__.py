"""Drivers and devices: finding, choosing, checking and inspecting them."""
