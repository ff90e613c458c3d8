"""What runs in a cluster's scheduler and workers for as long as a job does. It touches no other task."""
