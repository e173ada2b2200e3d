# Posts each message of the topic to one application, and retries those that fail. template.yaml sets the variables.
jobs:
  subscriber:
    queue: ${QUEUE_URL}
    schedule: 1m x2, 10m x2, 2h x36
    timeout: 15s # with a quarter of the function's timeout, no call is cut short
    deliver: {url: "${DELIVER_URL}"}
