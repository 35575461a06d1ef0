"""The Ray executor. The search process never imports Ray: its driver is a child process."""
