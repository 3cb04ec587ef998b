# A scheduler, two workers and S3 on a private network; no port is published.
#   export AWS_ACCESS_KEY_ID=... AWS_SECRET_ACCESS_KEY=...    (any pair that you make up)
#   docker compose -f deploy/compose.yaml run --rm client
x-credentials: &credentials
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?}

x-cpgtrace: &cpgtrace
  image: cpgtrace:0.3.1
  build: {context: .., dockerfile: deploy/Dockerfile}
  environment:
    <<: *credentials
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_EC2_METADATA_DISABLED: "true"

services:
  s3:
    image: chrislusf/seaweedfs:4.18
    command: server -dir=/data -s3
    environment: *credentials
    volumes: [objects:/data]
  bucket:
    <<: *cpgtrace
    command: [python, -c, "import s3fs; s3fs.S3FileSystem().makedirs('cpgtrace', exist_ok=True)"]
    restart: on-failure:20
    depends_on: [s3]
  scheduler:
    <<: *cpgtrace
    command: dask scheduler --no-dashboard
  worker:
    <<: *cpgtrace
    command: dask worker tcp://scheduler:8786 --nthreads 1 --memory-limit 3GB
    deploy: {replicas: 2}
    depends_on: [scheduler]
  client:
    <<: *cpgtrace
    command: cpgtrace demo --scheduler tcp://scheduler:8786 --out s3://cpgtrace/demo
    profiles: [client]
    depends_on:
      worker: {condition: service_started}
      bucket: {condition: service_completed_successfully}

volumes:
  objects:
