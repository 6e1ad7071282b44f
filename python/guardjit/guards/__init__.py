"""What a compiler reads a frame through, and the guards that its reading leaves behind."""
