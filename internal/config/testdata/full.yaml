listen: 127.0.0.1:7420
data: ./afresh-data
jobs:
  payments:
    queue: sqs://payments
    ledger: dynamodb://afresh
    key: payload.orderId
    schedule: 1m, 2m, 3m
    rate: 600/m
    concurrency: 8
    breaker: {failures: 10, cooldown: 1m}
    jitter: 20%
    deadline: 1h
    keep: 30d
    grace: 5
    unanswered: 0
    poll:
      url: https://partner.example/transactions/{key}
      headers: {Authorization: "Bearer ${PARTNER_TOKEN}"}
      success: json.status == "Success"
      failure: json.status in ["Declined", "Expired"]
    on_success: {url: "http://localhost:8080/paid"}
    on_failure: {url: "http://localhost:8080/unpaid"}
  orders:
    queue: amqp://user:s3cret@localhost:5672/?queue=orders
    dead: orders-graveyard
    schedule: 1m x2, 10m x2, 2h x36
    deliver: {exec: [php, handle.php], timeout: 5m}
  sns-retry:
    queue: amqp://user:s3cret@localhost:5672/?queue=sns_retry
    schedule: [1m x2, 600]
    republish: {topics: ["arn:aws:sns:eu-central-1:123456789012:orders"]}
  emails: # a Go program works this one
    queue: https://sqs.eu-west-1.amazonaws.com/123456789012/emails
