"""What the IR says that a GPU would do: its accesses, its instructions and its registers."""
