// Package lambdaretry runs jobs on AWS Lambda, with the same engine as a worker.
//
//	lambda.Start(lambdaretry.Handler(job.Engine))
//
// The function then serves three kinds of event:
//
//   - SQS, from the job's own standard or FIFO queue. Each message is deleted once its next step is stored.
//   - SNS. The first attempt runs at once, and a failure is stored in the job's queue.
//   - A schedule: EventBridge's "Scheduled Event" drains every job, and {"queue": "NAME"} drains one.
//     Either also renews dead letters, so a function with an SQS trigger should have a daily schedule too.
//
// Any other event fails the invocation. Work stops in time to store every result before the function's deadline,
// and nothing is left running when an invocation returns.
//
// On a standard queue each retry is a new message, and Lambda's loop detection drops a chain of those after about
// 16 invocations. An SQS trigger on such a queue therefore needs [Options].RecursiveLoopAllowed.
package lambdaretry
