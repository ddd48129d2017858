"""Times Veroic, LiteLLM and a bare forwarder against one mock upstream. See `__main__`."""
