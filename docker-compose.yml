# WORKSPACE=~/code docker compose up
services:
  pickup:
    build: .
    init: true
    restart: unless-stopped
    # For private folders: PICKUP_USER=$(id -u):$(id -g)
    user: "${PICKUP_USER:-10001:10001}"
    ports:
      - "127.0.0.1:${PICKUP_PORT:-8000}:8000"
    environment:
      PICKUP_HOST_ROOT: ${WORKSPACE:-${PWD}}
      PICKUP_ALLOWED_HOSTS: pickup,${PICKUP_ALLOWED_HOSTS:-localhost}
      PICKUP_HANDOFF_GLOBS: ${PICKUP_HANDOFF_GLOBS:-}
      PICKUP_TOKEN: ${PICKUP_TOKEN:-}
      PICKUP_WATCH: ${PICKUP_WATCH:-auto}
    volumes:
      - type: bind
        source: ${WORKSPACE:-${PWD}}
        target: /workspace
        read_only: true
      - state:/var/lib/pickup
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    healthcheck:
      test: [CMD, python, -I, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 15s
      timeout: 10s
      start_period: 10s

volumes:
  state:
