"""Where the partials of a job end up: in the memory of its client, or in a store."""
