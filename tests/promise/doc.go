// Package promise tests that programs written against the latest release keep working.
//
// The folder testdata/release describes that release. After a new one, store it from a checkout of it:
//
//	go test ./tests/promise -run TestRecord -record CHECKOUT
package promise
