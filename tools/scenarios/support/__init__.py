"""What the stress tool and its scenarios share."""
