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
      PICKUP_GIT_AUTOCRLF: ${PICKUP_GIT_AUTOCRLF:-}
      PICKUP_HANDOFF_GLOBS: ${PICKUP_HANDOFF_GLOBS:-}
      PICKUP_TOKEN: ${PICKUP_TOKEN:-}
      PICKUP_APPROVER_TOKEN: ${PICKUP_APPROVER_TOKEN:-}
      PICKUP_WATCH: ${PICKUP_WATCH:-auto}
    volumes:
      - type: bind
        source: ${WORKSPACE:-${PWD}}
        target: /workspace
        read_only: true
        bind:
          create_host_path: false
      - state:/var/lib/pickup
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true

volumes:
  state:
