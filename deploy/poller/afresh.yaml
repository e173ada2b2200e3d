# Asks a partner about each payment until the answer is final. template.yaml sets the variables.
# A task is a message in the queue, such as {"id": "txn-42", "amount": 4990}.
jobs:
  payments:
    queue: ${QUEUE_URL}
    ledger: dynamodb://${LEDGER_TABLE}
    key: payload.id
    schedule: 1m, 2m, 3m
    timeout: 15s # with a quarter of the function's timeout, no call is cut short
    poll:
      url: ${PARTNER_URL}/transactions/{key}
      headers: {Authorization: "Bearer ${PARTNER_TOKEN}"}
      success: json.status == "Success"
      failure: json.status in ["Declined", "Expired"]
    on_success: {url: "${CALLBACK_URL}/paid"}
    on_failure: {url: "${CALLBACK_URL}/unpaid"}
