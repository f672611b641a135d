"""Reading LLVM's textual IR."""
