package main

import (
	"runtime"
	"testing"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/testutil/expect"
)

// BenchmarkMessages times our side of the comparison alone.
func BenchmarkMessages(b *testing.B) {
	for _, m := range customKernels {
		for _, pass := range []abi.Pass{abi.Forward, abi.GradBoth} {
			b.Run(m.title()+"/"+pass.String(), func(b *testing.B) {
				call, _, err := m.bind(pass, runtime.GOMAXPROCS(0))
				expect.NoError(b, err)
				expect.NoError(b, call())
				for b.Loop() {
					expect.NoError(b, call())
				}
			})
		}
	}
}
