# postlion and its console beside a Postfix on the same Linux host. They use the host's network, so
# the default settings and the files in deploy/postfix/ apply as they are, and all stays on loopback.
name: postlion

x-postlion: &postlion
  image: postlion
  network_mode: host
  volumes:
    - state:/var/lib/postlion
    - ./postlion.yaml:/etc/postlion/postlion.yaml:ro
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true

services:
  gateway:
    <<: *postlion
    build:
      context: ../..
      dockerfile: deploy/containers/Dockerfile
    command: [serve]
    restart: unless-stopped
    stop_grace_period: 40s  # Longer than stop_timeout.
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:10029/readyz")
      start_period: 30s

  console:
    <<: *postlion
    command: [console]
    restart: unless-stopped
    pull_policy: never  # It is the image that `gateway` builds.
    depends_on: [gateway]

volumes:
  state:
