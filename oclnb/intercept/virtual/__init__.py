"""Poses as a GPU for a program under the layer, and runs its launches on the emulator."""
