// Package afresh runs work again later, on a schedule, until it succeeds or the schedule ends, and never loses it.
//
// [NewPoll] asks a partner after each wait until the answer is final. [NewJob] retries a handler.
// Both return a [Job], whose tasks wait in a [Queue]: the embedded store of package local, SQS through
// package sqsqueue, or RabbitMQ through package rabbitqueue. Package afreshtest has in-memory ones.
//
// On every queue, a task that Add accepted is never lost, never runs early, and runs at least once with its
// payload and attributes byte for byte. With a [Ledger], each key gets one verdict, stored before its callback runs.
package afresh
