# "afresh run" works these jobs. ${NAME} in a value is taken from the environment.

listen: 127.0.0.1:7420   # API, dashboard and /metrics; another interface needs "token"
data: ./afresh-data      # the embedded store

jobs:
  # Ask after each wait until the answer is final, then call back once with the verdict.
  payments:
    schedule: 1m, 2m, 3m   # "afresh plan payments" shows the times
    poll:
      url: http://localhost:8080/transactions/{key}
      success: json.status == "Success"
      failure: json.status in ["Declined", "Expired"]
    on_success: {url: "http://localhost:8080/paid"}
    on_failure: {url: "http://localhost:8080/unpaid"}
    # To share the work among hosts, add these and run "afresh setup":
    # queue: sqs://payments
    # ledger: dynamodb://afresh

  # POST the payload now, and again after each wait until the answer is a 2xx.
  orders:
    schedule: 1m x2, 10m x2, 2h x36
    deliver: {url: "http://localhost:8080/orders"}   # or {exec: [php, handle.php]}
