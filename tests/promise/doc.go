// Package promise tests that a program that follows the manual of the newest release keeps working.
//
// The folder testdata/release holds the names, flags and routes that the release's manual shows, and what the release
// printed for a user's program and for the commands run and serve. Other exported names may change. To break the
// promise where users gain, put the upgrade step into CHANGELOG.md, and change the line in that folder.
//
// After a new release, store it from a checkout of it:
//
//	go test ./tests/promise -run TestRecord -record CHECKOUT
package promise
