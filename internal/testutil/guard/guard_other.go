//go:build !unix

package guard

import "testing"

// Arena returns plain memory where pages cannot be protected.
func Arena(_ testing.TB, n int) []byte { return make([]byte, (n/8+1)*8) }

// IsLazy is true if an arena takes up memory only where it is touched.
const IsLazy = false
