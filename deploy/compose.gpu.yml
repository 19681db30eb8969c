# docker compose -f docker-compose.yml -f deploy/compose.gpu.yml up
x-gpu: &gpu
  image: covey:local-gpu
  build:
    args: { EXTRAS: "postgres,formats,gpu" }
  deploy:
    resources:
      reservations:
        devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

services:
  north: *gpu
  harbour: *gpu
  valley: *gpu
