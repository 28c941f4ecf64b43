# What the tests change in the chart: the image, and sizes that suit two emulated nodes.
image: { repository: localhost/kern-kernel, tag: test, pullPolicy: Never }
tokens: { users: true }
# The library's suite reaches the service by this name, through a proxy.
hosts: [box.test]
worker:
  flags: { timeout: 5m }
  drainSeconds: 120
  resources:
    requests: { cpu: 100m }
    limits: { memory: 900Mi }
router:
  drainSeconds: 120
  resources:
    requests: { cpu: 50m }
