"""What single mechanisms cost. The time_* commands in tools/ run these."""
