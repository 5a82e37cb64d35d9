# Two replicas that share their claims:
#   WORKSPACE=~/code POSTGRES_PASSWORD=... docker compose -f docker-compose.yml -f docker-compose.postgres.yml up
services:
  pickup:
    deploy:
      replicas: 2
    ports: !override
      - "127.0.0.1:8000-8001:8000"
    environment:
      PICKUP_DATABASE_URL: postgresql://pickup@postgres/pickup
      PGPASSWORD: ${POSTGRES_PASSWORD:-pickup}
    networks: [default, database]
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: pickup
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-pickup}
    networks: [database]
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=pickup]
      interval: 3s
      retries: 20

networks:
  # Only the replicas reach the database: it has no published port, and no sibling is on this network.
  database:
    internal: true

volumes:
  postgres:
