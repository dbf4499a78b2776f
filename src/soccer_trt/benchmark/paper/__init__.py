"""The two papers' tables, measured again on this machine."""
