# /etc/postlion/postlion.yaml. Every key is optional; these are the usual ones, at their defaults.
# After a change: systemctl reload postlion

state_dir: /var/lib/postlion

listen:                        # Leave out the one that Postfix does not use.
  smtp: 127.0.0.1:10025
  milter: 127.0.0.1:10027
  metrics: 127.0.0.1:10029     # /metrics, /healthz and /readyz.

mode: after-queue              # before-queue if Postfix has postlion as smtpd_proxy_filter.
next_hop: 127.0.0.1:10026

skip_networks: []              # Your own senders on port 25, such as [192.0.2.0/24]: not scored.

thresholds:                    # Log-odds of spam in bits: 0 is even, 5 is 32 to 1.
  tag: 5
  quarantine: null             # Such as 10: hold that mail instead of delivering it.
  reject: 15                   # null: never refuse.

subject_tag: ""                # Such as "[SPAM]". It breaks DKIM signatures.
