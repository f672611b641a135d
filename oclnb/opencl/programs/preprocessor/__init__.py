"""OpenCL C's preprocessor: includes, defines and conditions, before a driver sees them."""
