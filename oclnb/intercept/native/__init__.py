"""Programs in any language, watched through a layer in the OpenCL loader."""
