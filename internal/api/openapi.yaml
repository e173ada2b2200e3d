openapi: 3.1.0
info:
  title: afresh
  version: "1"
  summary: Durable, timed retries.
  description: >-
    Unknown query parameters, empty ones and unknown JSON fields are refused. Times are RFC 3339, in UTC.
    Durations in a request are written as in a schedule: 250ms, 90, 5m, 1d.
  license: {name: Apache-2.0, identifier: Apache-2.0}
servers:
  - url: http://127.0.0.1:7420
security:
  - token: []
  - {}

paths:
  /v1/jobs:
    get:
      operationId: listJobs
      summary: Every job's counts and brakes. A job whose queue fails has an error, and does not fail the call.
      parameters:
        - $ref: "#/components/parameters/expiry"
        - $ref: "#/components/parameters/charts"
      responses:
        "200":
          description: The jobs, in the config's order.
          content: {application/json: {schema: {$ref: "#/components/schemas/Jobs"}}}
        default: {$ref: "#/components/responses/Refused"}

  /v1/jobs/{job}:
    get:
      operationId: getJob
      summary: One job's counts and brakes.
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/expiry"
        - $ref: "#/components/parameters/charts"
      responses:
        "200":
          description: The job.
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        default: {$ref: "#/components/responses/Refused"}

  /v1/jobs/{job}/tasks:
    post:
      operationId: addTask
      summary: Add a task. It is durable when the answer comes.
      parameters:
        - $ref: "#/components/parameters/job"
        - {name: key, in: query, schema: {type: string}, description: "Up to 512 bytes. The default is the job's key expression, or a new key."}
        - $ref: "#/components/parameters/delay"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/attribute"
        - $ref: "#/components/parameters/attributes"
        - $ref: "#/components/parameters/traceparent"
      requestBody:
        description: The payload, as it is, of any type. Up to 4 MiB, or the queue's own limit.
        content: {"*/*": {}}
      responses:
        "201":
          description: Added.
          headers: {Location: {schema: {type: string}}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Added"}}}
        "200":
          description: The key exists. Nothing was added.
          content: {application/json: {schema: {$ref: "#/components/schemas/Added"}}}
        default: {$ref: "#/components/responses/Refused"}
    get:
      operationId: listTasks
      summary: List tasks. A broker lists only dead letters.
      parameters:
        - $ref: "#/components/parameters/job"
        - {name: state, in: query, schema: {$ref: "#/components/schemas/State"}}
        - $ref: "#/components/parameters/error"
        - $ref: "#/components/parameters/since"
        - {name: cause, in: query, schema: {type: string}, description: A group's cause.}
        - {name: key, in: query, schema: {type: string}, description: Text that the key contains.}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 100}}
        - {name: cursor, in: query, schema: {type: string}, description: From the page before.}
        - {name: payloads, in: query, schema: {type: boolean}, description: "Include payloads, attributes and answers. The page then ends at 16 MiB."}
        - {name: quick, in: query, schema: {type: boolean}, description: "On the embedded store, end the page after 100 ms of searching, even if it is empty."}
      responses:
        "200":
          description: One page.
          content: {application/json: {schema: {$ref: "#/components/schemas/Page"}}}
        default: {$ref: "#/components/responses/Refused"}

  /v1/jobs/{job}/batch:
    post:
      operationId: addBatch
      summary: Add a task for each line of JSON.
      parameters:
        - $ref: "#/components/parameters/job"
        - {name: key_field, in: query, schema: {type: string}, example: order.id, description: The field of each line that holds its key.}
        - {name: dry_run, in: query, schema: {type: boolean}, description: Check the lines and add nothing.}
        - $ref: "#/components/parameters/delay"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/attribute"
        - $ref: "#/components/parameters/attributes"
        - $ref: "#/components/parameters/traceparent"
      requestBody:
        description: Up to 100,000 lines and 64 MiB.
        content: {application/x-ndjson: {}}
      responses:
        "200":
          description: A result for each line. Some may have failed.
          content: {application/json: {schema: {$ref: "#/components/schemas/Batch"}}}
        default: {$ref: "#/components/responses/Refused"}

  /v1/jobs/{job}/errors:
    get:
      operationId: groupByError
      summary: Count tasks by their error.
      parameters:
        - $ref: "#/components/parameters/job"
        - {name: state, in: query, schema: {$ref: "#/components/schemas/State"}, description: The default is dead.}
        - $ref: "#/components/parameters/error"
        - $ref: "#/components/parameters/since"
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 50}, description: The most groups.}
        - {name: scan, in: query, schema: {type: integer, minimum: 1, maximum: 100000000}, description: "The most tasks to count. The default is 50,000, and 2,000 on a broker."}
      responses:
        "200":
          description: The groups, the largest first.
          content: {application/json: {schema: {$ref: "#/components/schemas/Groups"}}}
        default: {$ref: "#/components/responses/Refused"}

  /v1/jobs/{job}/tasks/{key}:
    parameters:
      - $ref: "#/components/parameters/job"
      - $ref: "#/components/parameters/key"
      - $ref: "#/components/parameters/keyInQuery"
    get:
      operationId: getTask
      summary: A task with its history and payload. Needs a ledger.
      responses:
        "200": {$ref: "#/components/responses/Task"}
        default: {$ref: "#/components/responses/Refused"}
    delete:
      operationId: cancelTask
      summary: Cancel a task, without a callback. 409 if it has another verdict.
      responses:
        "200": {$ref: "#/components/responses/Task"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/jobs/{job}/tasks/{key}/resolve:
    post:
      operationId: resolveTask
      summary: Give a key its verdict, even before it is added. 409 if it has another.
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/keyInQuery"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Resolution"}}}
      responses:
        "200": {$ref: "#/components/responses/Task"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/jobs/{job}/replay:
    post:
      operationId: replay
      summary: Run dead letters again, with their schedules restarted.
      parameters: [{$ref: "#/components/parameters/job"}, {$ref: "#/components/parameters/progress"}]
      requestBody: {$ref: "#/components/requestBodies/Selection"}
      responses:
        "200": {$ref: "#/components/responses/Progress"}
        default: {$ref: "#/components/responses/FellShort"}

  /v1/jobs/{job}/drop:
    post:
      operationId: drop
      summary: Give up on dead letters.
      parameters: [{$ref: "#/components/parameters/job"}, {$ref: "#/components/parameters/progress"}]
      requestBody: {$ref: "#/components/requestBodies/Selection"}
      responses:
        "200": {$ref: "#/components/responses/Progress"}
        default: {$ref: "#/components/responses/FellShort"}

  /v1/jobs/{job}/retry:
    post:
      operationId: retry
      summary: Run waiting tasks now. On a broker this takes only keys, and needs a ledger.
      parameters: [{$ref: "#/components/parameters/job"}, {$ref: "#/components/parameters/progress"}]
      requestBody: {$ref: "#/components/requestBodies/Selection"}
      responses:
        "200": {$ref: "#/components/responses/Progress"}
        default: {$ref: "#/components/responses/FellShort"}

  /v1/jobs/{job}/pause:
    post:
      operationId: pause
      summary: Start no more tasks until resumed.
      parameters: [{$ref: "#/components/parameters/job"}]
      responses:
        "200": {$ref: "#/components/responses/Paused"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/jobs/{job}/resume:
    post:
      operationId: resume
      summary: End a pause and, in this process, a throttle or an open breaker.
      parameters: [{$ref: "#/components/parameters/job"}]
      responses:
        "200": {$ref: "#/components/responses/Paused"}
        default: {$ref: "#/components/responses/Refused"}

  /metrics:
    get:
      operationId: metrics
      summary: Prometheus metrics.
      responses:
        "200": {description: The text format., content: {text/plain: {}}}
        default: {$ref: "#/components/responses/Refused"}

  /healthz:
    get:
      operationId: health
      summary: Whether the process serves, and its embedded store works. It asks no broker.
      security: []
      responses:
        "200":
          description: It does.
          content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}
        default: {$ref: "#/components/responses/Refused"}

  /openapi.yaml:
    get:
      operationId: description
      summary: This description.
      security: []
      responses:
        "200": {description: OpenAPI 3.1., content: {application/yaml: {}}}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "The config's token, if it has one."}

  parameters:
    job: {name: job, in: path, required: true, schema: {type: string}}
    key: {name: key, in: path, required: true, schema: {type: string}, description: Percent-encoded.}
    keyInQuery: {name: key, in: query, schema: {type: string}, description: 'The key, with "-" in the path. For keys such as "..", which clients take out of a path.'}
    delay: {name: delay, in: query, schema: {type: string}, example: 5m, description: Holds the first attempt back.}
    group: {name: group, in: query, schema: {type: string}, description: The group on a FIFO queue.}
    attribute: {name: attribute, in: query, schema: {type: array, items: {type: string}}, example: [tenant=acme], description: "A String attribute, as NAME=VALUE."}
    attributes: {name: Afresh-Attributes, in: header, schema: {type: string}, description: 'The base64 of JSON such as {"n": {"Type": "Number", "Value": "7"}}. A Binary value is in base64 too.'}
    traceparent: {name: traceparent, in: header, schema: {type: string}, description: "W3C trace context, passed on to every request made for the task."}
    error: {name: error, in: query, schema: {type: string}, description: "Text that the latest error contains, in any letter case."}
    since: {name: since, in: query, schema: {type: string}, example: 2h, description: "Only tasks updated since this time, or within this duration."}
    progress: {name: progress, in: query, schema: {type: boolean}, description: Send the count five times a second.}
    expiry: {name: expiry, in: query, schema: {type: boolean}, description: Scan a broker's dead letters for the first to expire. This costs requests.}
    charts: {name: charts, in: query, schema: {type: string, enum: [5m, 1h, 24h]}, description: "Include charts, with attempts over this span."}

  requestBodies:
    Selection:
      required: true
      content: {application/json: {schema: {$ref: "#/components/schemas/Selection"}}}

  responses:
    Task:
      description: The task as it now stands.
      content: {application/json: {schema: {$ref: "#/components/schemas/Task"}}}
    Paused:
      description: Stored.
      content: {application/json: {schema: {$ref: "#/components/schemas/Paused"}}}
    Progress:
      description: The count. With progress, a call that takes a while sends one a line, and the last may have an error.
      content:
        application/json: {schema: {$ref: "#/components/schemas/Progress"}}
        application/x-ndjson: {schema: {$ref: "#/components/schemas/Progress"}}
    FellShort:
      description: Refused, or done only for the tasks that are counted.
      content:
        application/json:
          schema: {anyOf: [{$ref: "#/components/schemas/Error"}, {$ref: "#/components/schemas/Progress"}]}
    Refused:
      description: The message names the cause and the fix.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}

  schemas:
    State: {type: string, enum: [waiting, running, dead, succeeded, failed, cancelled]}
    Result:
      type: string
      enum: [success, error, permanent, pending, unanswered, postponed, interrupted, rejected, resolved, contradicted, cancelled, replayed, dropped]
    Time: {type: string, format: date-time}
    Base64: {type: string, contentEncoding: base64}
    Code:
      type: string
      enum: [invalid, unauthorized, forbidden, no_route, unknown_job, not_found, method_not_allowed, conflict, too_large, unsupported, unavailable]
      description: Their statuses are 400, 401, 403, 404, 404, 404, 405, 409, 413, 422 and 503.

    Error:
      type: object
      required: [error, code]
      properties:
        error: {type: string}
        code: {$ref: "#/components/schemas/Code"}

    Health:
      type: object
      required: [status]
      properties:
        status: {const: ok}

    Added:
      type: object
      required: [key, created]
      properties:
        key: {type: string}
        created: {type: boolean}

    Batch:
      type: object
      required: [created, existing, failed, lines]
      properties:
        created: {type: integer, description: "In a dry run, the lines that passed the checks."}
        existing: {type: integer}
        failed: {type: integer}
        dry_run: {type: boolean}
        lines: {type: array, items: {$ref: "#/components/schemas/Line"}}

    Line:
      type: object
      required: [line, created]
      properties:
        line: {type: integer, description: "From 1, with blank lines counted."}
        key: {type: string}
        created: {type: boolean}
        error: {type: string}
        code: {$ref: "#/components/schemas/Code"}

    Task:
      type: object
      required: [key, state, due, attempts]
      properties:
        key: {type: string}
        state: {$ref: "#/components/schemas/State"}
        due: {type: [string, "null"], format: date-time, description: When the next attempt or callback may run.}
        added: {$ref: "#/components/schemas/Time"}
        updated: {$ref: "#/components/schemas/Time"}
        expires: {$ref: "#/components/schemas/Time", description: "When a finished key is forgotten, or a broker deletes a dead letter."}
        error: {type: string, description: "The latest error and, for a dead letter, why it died."}
        verdict: {type: string, enum: [succeeded, failed, cancelled]}
        reason: {type: string, enum: [answered, exhausted, resolved]}
        answer: {type: string}
        answer_base64: {$ref: "#/components/schemas/Base64"}
        answer_truncated: {type: boolean}
        callback_pending: {type: boolean}
        awaiting_add: {type: boolean, description: "Resolved, but not added yet."}
        attempts: {type: array, items: {$ref: "#/components/schemas/Run"}, description: Runs of the handler.}
        callbacks: {type: array, items: {$ref: "#/components/schemas/Run"}}
        events: {type: array, items: {$ref: "#/components/schemas/Event"}}
        omitted: {type: integer, description: "The three lists together keep the first 3 and the latest 9 lines. This counts those between."}
        payload: {type: string}
        payload_base64: {$ref: "#/components/schemas/Base64", description: In place of a payload that is not UTF-8.}
        attributes: {type: object, additionalProperties: {$ref: "#/components/schemas/Attribute"}}

    Run:
      type: object
      required: [time, duration_ms, result]
      properties:
        number: {type: integer, description: From 1. A replay starts again at 1.}
        time: {$ref: "#/components/schemas/Time"}
        duration_ms: {type: number}
        result: {$ref: "#/components/schemas/Result"}
        error: {type: string}
        answer: {type: string}

    Event:
      type: object
      required: [time, result]
      properties:
        time: {$ref: "#/components/schemas/Time"}
        result: {$ref: "#/components/schemas/Result"}
        note: {type: string}

    Attribute:
      type: object
      required: [type]
      properties:
        type: {type: string, description: "String, Number or Binary, with an optional .label."}
        value: {type: string}
        value_base64: {$ref: "#/components/schemas/Base64"}

    Page:
      type: object
      required: [tasks, more]
      properties:
        tasks: {type: array, items: {$ref: "#/components/schemas/Task"}}
        more: {type: boolean}
        cursor: {type: string, description: "Set with more, except on a broker."}

    Groups:
      type: object
      required: [groups, tasks, other, partial]
      properties:
        groups: {type: array, items: {$ref: "#/components/schemas/Group"}}
        tasks: {type: integer, description: All that were counted.}
        other: {type: integer, description: Those in groups that are not shown.}
        partial: {type: boolean, description: The scan stopped at its limit.}

    Group:
      type: object
      required: [cause, error, key, count, first, last]
      properties:
        cause: {type: string, description: "The error with keys, ids and times masked. It selects this group."}
        error: {type: string, description: The latest task's error.}
        key: {type: string, description: The latest task.}
        count: {type: integer}
        first: {$ref: "#/components/schemas/Time"}
        last: {$ref: "#/components/schemas/Time"}

    Resolution:
      type: object
      required: [outcome]
      properties:
        outcome: {type: string, enum: [success, failure]}
        answer: {type: string, description: For the callback.}

    Selection:
      type: object
      description: Keys; or error, cause and since; or all. An empty selection is refused.
      properties:
        keys: {type: array, items: {type: string}}
        error: {type: string}
        cause: {type: string}
        since: {type: string}
        all: {type: boolean}
        dry_run: {type: boolean}

    Progress:
      type: object
      required: [count, done]
      properties:
        count: {type: integer}
        done: {type: boolean}
        dry_run: {type: boolean}
        keys: {type: array, items: {type: string}, description: The first hundred.}
        error: {type: string}
        code: {$ref: "#/components/schemas/Code"}

    Paused:
      type: object
      required: [paused]
      properties:
        paused: {type: boolean}

    Jobs:
      type: object
      required: [jobs]
      properties:
        jobs: {type: array, items: {$ref: "#/components/schemas/Job"}}

    Job:
      type: object
      required: [name, kind, queue, schedule, broker, ledger, counts, paused, breaker_open]
      properties:
        name: {type: string}
        kind: {type: string, enum: [poll, deliver, republish, external]}
        queue: {type: string}
        schedule: {type: string}
        broker: {type: boolean, description: "Only dead letters can be listed. Counts are rough, and leave out finished tasks."}
        ledger: {type: boolean, description: The calls that take a key work.}
        ordered: {type: boolean, description: A FIFO queue.}
        rate: {type: number, description: Attempts a second.}
        error: {type: string, description: The queue did not answer. Counts and brakes then mean nothing.}
        counts: {$ref: "#/components/schemas/Counts"}
        next_due: {$ref: "#/components/schemas/Time"}
        overdue_seconds: {type: number, description: The age of the most overdue task. A broker cannot tell.}
        paused: {type: boolean}
        breaker_open: {type: boolean}
        held_until: {$ref: "#/components/schemas/Time", description: The end of a throttle or of the breaker's cooldown.}
        dead_retention_seconds: {type: number, description: How long the broker keeps a dead letter that no worker renews.}
        dead_expiry: {$ref: "#/components/schemas/Expiry"}
        charts: {$ref: "#/components/schemas/Charts"}

    Counts:
      type: object
      required: [waiting, running, dead, succeeded, failed, cancelled]
      properties:
        waiting: {type: integer}
        running: {type: integer}
        dead: {type: integer}
        succeeded: {type: integer}
        failed: {type: integer}
        cancelled: {type: integer}

    Expiry:
      type: object
      required: [partial]
      properties:
        first: {$ref: "#/components/schemas/Time"}
        partial: {type: boolean, description: "Not every dead letter was seen, so one may go sooner."}

    Charts:
      type: object
      properties:
        outcomes: {$ref: "#/components/schemas/Chart", description: "This process's attempts: success, pending, postponed, failed (for good) and error."}
        due: {$ref: "#/components/schemas/Chart", description: "Unfinished tasks: overdue and due. A broker cannot tell."}

    Chart:
      type: object
      required: [start, step_seconds, series]
      properties:
        start: {$ref: "#/components/schemas/Time"}
        step_seconds: {type: number}
        series: {type: object, additionalProperties: {type: array, items: {type: integer}}}
