"""One request's run, in any process: a Serve replica's, or the library's caller's."""
