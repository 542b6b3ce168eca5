# What `make run` uses: no root and no Postfix. Paths start at this file's folder.
state_dir: ../trial/state
listen:
  smtp: 127.0.0.1:10025
next_hop: maildir:../trial/Maildir
workers: 1
