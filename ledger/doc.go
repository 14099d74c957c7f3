// Package ledger is the record of a run, and the vocabulary that every other package shares.
//
// A record is a folder. Its file control_events.jsonl has one JSON object a line:
//
//	sequence   the line's number, from 1
//	timestamp  when it was written, in RFC 3339
//	kind       the type of its payload
//	previous   the SHA-256, in hex, of the line before without its line end; all zeros on line 1
//	payload    an object; Schema describes each kind
//
// The first event is run_started, and names the format version. A seal closes the evidence, and
// only report_written may follow it. A last line without a line end is torn, and reads as a run
// that was cut off there. Any other damage is an error that names the line. Events of unknown
// kinds, and unknown fields, are passed over by folds and still covered by the chain.
//
// Large things, such as output and test reports, are files in the folder blobs, named by their
// SHA-256. An event refers to them by hash and size, so the chain covers them too. One of more than
// 1 MiB is compressed, and its name ends in ".gz"; its hash and size are still those of the content.
//
// Everything else that SAG shows is a fold of these events: a func(Event) handed to Read or Follow.
package ledger
