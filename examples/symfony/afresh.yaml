jobs:
  sns-retry:
    queue: ${AMQP_URL}?queue=sns_retry
    schedule: 1s x2, 10m x2, 2h x36
    republish:
      topics: ["${TOPIC_ARN}"]
