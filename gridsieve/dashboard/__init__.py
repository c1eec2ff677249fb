"""The control room's page: served live, served from a replay's folder, or written as one file."""
