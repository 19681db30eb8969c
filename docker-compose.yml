# A local federation with synthetic patients. docs/deployment.md explains it.
name: covey

x-covey: &covey
  image: covey:local
  build: { context: ., dockerfile: deploy/Dockerfile }
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-agent: &agent
  <<: *covey
  restart: unless-stopped
  environment:
    COVEY_URL: https://coordinator:8470
    COVEY_CA_BUNDLE: /covey/public/ca.pem
    COVEY_SITE_HOME: /covey/site/home
    SITES: north harbour valley
  depends_on:
    coordinator: { condition: service_healthy }
    invite: { condition: service_completed_successfully }
  healthcheck: { test: [CMD, covey, site, check], interval: 30s, start_period: 60s }

services:
  secrets:
    <<: *covey
    command: [python, /opt/covey/provision.py, secrets, /covey/password, /covey/coordinator, /covey/public, /covey/socket]
    volumes: [password:/covey/password, coordinator:/covey/coordinator, public:/covey/public]

  database:
    image: postgres:17
    restart: unless-stopped
    # It is reached only through its socket.
    network_mode: none
    environment:
      POSTGRES_USER: covey
      POSTGRES_PASSWORD_FILE: /covey/password/password
      POSTGRES_INITDB_ARGS: --auth=scram-sha-256
    volumes: [database:/var/lib/postgresql/data, socket:/var/run/postgresql, password:/covey/password:ro]
    depends_on:
      secrets: { condition: service_completed_successfully }
    # The server that sets the database up listens on no port, so this waits for the real one.
    healthcheck: { test: [CMD, pg_isready, --host, 127.0.0.1], interval: 3s, retries: 20 }

  coordinator:
    <<: *covey
    restart: unless-stopped
    command: [covey-server, run]
    environment:
      COVEY_SERVER_STATE: /covey/coordinator
      COVEY_SERVER_DATABASE_FILE: /covey/coordinator/database-url
      COVEY_SERVER_TLS_CERT: /covey/coordinator/tls.pem
      COVEY_SERVER_HOST: 0.0.0.0
    ports: ["127.0.0.1:8470:8470"]
    volumes: [coordinator:/covey/coordinator:ro, public:/covey/public:ro, socket:/covey/socket:nocopy]
    depends_on:
      database: { condition: service_healthy }
    healthcheck:
      test: [CMD, python, /opt/covey/provision.py, health, "https://localhost:8470", /covey/public/ca.pem]
      interval: 10s
      start_period: 30s

  invite:
    <<: *covey
    command: [python, /opt/covey/provision.py, invite, /covey/handover, north, harbour, valley]
    environment:
      COVEY_SERVER_STATE: /covey/coordinator
      COVEY_SERVER_DATABASE_FILE: /covey/coordinator/database-url
    volumes:
      - coordinator:/covey/coordinator:ro
      - socket:/covey/socket:nocopy
      - analyst-token:/covey/handover/analyst
      - north-invitation:/covey/handover/north
      - harbour-invitation:/covey/handover/harbour
      - valley-invitation:/covey/handover/valley
    depends_on:
      coordinator: { condition: service_healthy }

  north:
    <<: *agent
    command: [python, /opt/covey/provision.py, agent, north, /covey/secret/token, /covey/call]
    volumes: [north:/covey/site, north-invitation:/covey/secret:ro, call:/covey/call, public:/covey/public:ro]

  harbour:
    <<: *agent
    command: [python, /opt/covey/provision.py, agent, harbour, /covey/secret/token, /covey/call]
    volumes: [harbour:/covey/site, harbour-invitation:/covey/secret:ro, call:/covey/call, public:/covey/public:ro]

  valley:
    <<: *agent
    command: [python, /opt/covey/provision.py, agent, valley, /covey/secret/token, /covey/call]
    volumes: [valley:/covey/site, valley-invitation:/covey/secret:ro, call:/covey/call, public:/covey/public:ro]

  # docker compose run --rm analyst
  analyst:
    <<: *covey
    profiles: [analyst]
    entrypoint: [python, /opt/covey/provision.py, analyst, /covey/secret/token]
    command: [covey, study, submit, /opt/covey/study.toml, --wait]
    environment:
      COVEY_URL: https://coordinator:8470
      COVEY_CA_BUNDLE: /covey/public/ca.pem
    volumes: [analyst-token:/covey/secret:ro, public:/covey/public:ro]

volumes:
  password:
  coordinator:
  public:
  database:
  socket:
  analyst-token:
  north-invitation:
  harbour-invitation:
  valley-invitation:
  north:
  harbour:
  valley:
  # Stands in for the operators' call about the roster, so the coordinator must not mount it.
  call:
