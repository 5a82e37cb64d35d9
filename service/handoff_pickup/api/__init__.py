"""Serve Pickup over HTTP: `server` starts gunicorn, `app` wires Flask, and `routes` and `board` answer."""
