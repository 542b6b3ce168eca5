"""The SMTP proxy, the milter and the processes that run them."""
