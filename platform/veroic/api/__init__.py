"""HTTP. It only translates requests, and the events of their runs."""
