"""Pipeline files: reading them, finding the out-of-date steps, running and scheduling them."""
