"""What a job is: its rules, the layout of its arrays, and its partials."""
