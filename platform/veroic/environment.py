"""The environment variables and the address that the gateway and its commands agree on."""

ADMIN_KEY_VARIABLE = "VEROIC_ADMIN_KEY"
KEY_VARIABLE = "VEROIC_API_KEY"
NAMED_KEYS_VARIABLE = "VEROIC_API_KEYS"
URL_VARIABLE = "VEROIC_URL"
DEFAULT_URL = "http://127.0.0.1:8000"
