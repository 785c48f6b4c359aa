name: texcore

# Only the API is published, so these default passwords are reachable from the stack's own network alone.
x-storage-keys: &storage-keys
  AWS_ACCESS_KEY_ID: texcore
  AWS_SECRET_ACCESS_KEY: ${STORAGE_PASSWORD:-texcore}

# Docker gives containers the host's proxy settings, and these talk only to each other.
x-no-proxy: &no-proxy
  HTTP_PROXY: ""
  HTTPS_PROXY: ""
  ALL_PROXY: ""
  http_proxy: ""
  https_proxy: ""
  all_proxy: ""

x-kept-running: &kept-running
  restart: unless-stopped
  logging:
    driver: local

x-texcore: &texcore
  <<: *kept-running
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  env_file:
    - path: .env
      required: false
  environment:
    <<: [*storage-keys, *no-proxy]
    AWS_ENDPOINT: http://storage:8333
    TEXCORE_STORAGE_URL: s3://texcore
    TEXCORE_DATABASE_URL: postgresql://texcore:${POSTGRES_PASSWORD:-texcore}@postgres:5432/texcore
    TEXCORE_BROKER_URL: redis://redis:6379/0
  volumes:
    - kernels:/var/cache/texcore
    - data:/var/lib/texcore # the feature cache, which the workers share
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
    storage: {condition: service_healthy}

x-checked: &checked
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 5m

services:
  api:
    <<: *texcore
    command: [texcore, serve, --host, 0.0.0.0, --port, "8000"]
    ports:
      - 127.0.0.1:${API_PORT:-8000}:8000
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health/ready')"]

  worker:
    <<: *texcore
    command: [texcore, worker]
    scale: ${WORKERS:-1}
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, "import os, redis; redis.from_url(os.environ['TEXCORE_BROKER_URL']).ping()"]

  postgres:
    <<: *kept-running
    image: pgvector/pgvector:pg18-trixie
    command: [postgres, -c, max_connections=300]
    shm_size: 256mb
    environment:
      POSTGRES_USER: texcore
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-texcore}
      POSTGRES_DB: texcore
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      <<: *checked
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432", -U, texcore]

  # Its messages only wake workers, so it keeps nothing.
  redis:
    <<: *kept-running
    image: redis:8
    command: [redis-server, --save, ""]
    healthcheck:
      <<: *checked
      test: [CMD, redis-cli, -h, 127.0.0.1, -p, "6379", ping]

  # It makes the bucket at the API's first write. Releases before 4.43 can lose objects that they have acknowledged.
  storage:
    <<: *kept-running
    image: chrislusf/seaweedfs:4.47
    command:
      - server
      - -s3
      - -dir=/data
      - -ip=127.0.0.1
      - -s3.ip.bind=0.0.0.0
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=10000
      - -volume.preStopSeconds=0
    stop_grace_period: 30s
    environment:
      <<: [*storage-keys, *no-proxy]
    volumes:
      - storage:/data
    healthcheck:
      <<: *checked
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]

volumes:
  data:
  kernels:
  postgres:
  storage:
