"""HTTP: routes, schemas, errors, access checks and the board."""
