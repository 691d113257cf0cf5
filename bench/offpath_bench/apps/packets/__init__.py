"""The packet applications: their settings from users' files, and their measuring."""
