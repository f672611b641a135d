"""From OpenCL C to SPIR-V that logs its own memory accesses and branches."""
