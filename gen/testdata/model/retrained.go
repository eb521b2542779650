//go:build retrained

package main

import (
	"os"

	"example.com/user/ranker"
)

func init() {
	if len(os.Args) > 1 {
		open = func() (*ranker.Model, error) { return ranker.Load(os.Args[1]) }
	}
}
