"""The intermediate representation: SSA values in basic blocks that take parameters."""
