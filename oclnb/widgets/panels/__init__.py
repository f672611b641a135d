"""One panel for each tool, and the workbench that lays them out."""
