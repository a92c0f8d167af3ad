# Every key is in /usr/share/doc/fairshare/docs/queue-file.md.
# After an edit: sudo -u fairshare fairshare config reload
queues:
  - name: default
