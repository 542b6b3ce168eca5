# The settings that compose.yaml mounts. docs/configuration.md has every key.
workers: 2
thresholds: {tag: 5, reject: 15}
