"""What a GROMACS run starts from and leaves behind: .tpr, trajectories, md.log and .edr."""
