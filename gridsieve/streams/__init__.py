"""The runners that feed the stages."""
