"""One module for each public call or class. `dmp` exports them."""
