// Package internal holds the source of the packages that the generator copies into a user's tree.
package internal

import "embed"

// Source has a folder for each package. It includes their tests, which are not copied.
//
//go:embed core/*/*.go testutil/kittest/*.go
var Source embed.FS
