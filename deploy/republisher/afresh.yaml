# Publishes the failures in sns_retry_0, sns_retry_1 and sns_retry_2 again. template.yaml sets the variables.
jobs:
  sns-retry:
    queue: ${BROKER_URL}
    schedule: 1m x2, 10m x2, 2h x36
    timeout: 10s
    republish:
      topics: ["${TOPIC_ARN}"]
