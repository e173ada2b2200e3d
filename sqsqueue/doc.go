// Package sqsqueue keeps a job's tasks in Amazon SQS, in a standard or a FIFO queue.
//
// On a standard queue a retry is a fresh, delayed copy of the message, sent before the old one is deleted.
// On a FIFO queue the message waits in place, with its group behind it, and the job needs a ledger.
// Any producer may send to the queue. Dead letters go to a second queue of the same type.
//
// Sends, deletes and visibility changes are batched. A Queue needs no closing: it does nothing in the
// background but keep hidden the messages whose receipts are not yet used.
package sqsqueue
