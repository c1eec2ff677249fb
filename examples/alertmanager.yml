# Alertmanager's settings for `gridsieve notify`. See docs/alertmanager.md.
route:
  receiver: control-room
  # A group for each fault or transformer, so that a new fault never waits for another's group_interval.
  group_by: [alertname, event, transformer]
  # Time for the other indicators to upload, so that the first page says where to send the crew.
  group_wait: 10s
  # The longest that a rise in severity waits.
  group_interval: 10s
  # Longer than alertmanager.firing_hours, so that a fault pages once.
  repeat_interval: 4h
  routes:
    # First, so that it reaches no person. It is repeated for as long as gridsieve works.
    - matchers: ['alertname="GridsieveHeartbeat"']
      receiver: gridsieve-heartbeat
      group_by: [prefix]
      repeat_interval: 1m
    - matchers: ['alertname="TransformerDanger"']
      receiver: maintenance
    - matchers: ['severity=~"high|critical"']
      receiver: on-call
      continue: true
    - receiver: control-room

# Put your own pager, mail or chat here. An alert also resolves when its hours of firing are over, which
# says nothing of the line, so only the control room is told.
receivers:
  - name: control-room
    webhook_configs:
      - url: http://127.0.0.1:5001/control-room
  - name: on-call
    webhook_configs:
      - url: http://127.0.0.1:5001/on-call
        send_resolved: false
  - name: maintenance
    webhook_configs:
      - url: http://127.0.0.1:5001/maintenance
        send_resolved: false
  # A dead man's switch on another machine, which pages when it has not been called for 5 minutes.
  # `notify` sends its heartbeat only if there is a receiver of this name.
  - name: gridsieve-heartbeat
    webhook_configs:
      - url: http://127.0.0.1:5001/heartbeat
        send_resolved: false
