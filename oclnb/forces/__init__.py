"""What all force terms share: buffers, the frame of positions, structs and transfers."""
