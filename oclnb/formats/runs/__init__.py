"""What a GROMACS run starts from and leaves behind: .tpr, md.log and .edr."""
