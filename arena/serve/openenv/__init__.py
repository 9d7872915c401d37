"""The OpenEnv interface."""
