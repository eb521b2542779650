package main

import "testing"

func TestCompactJoinsOnlyInstructions(t *testing.T) {
	const (
		loose = "TEXT ·f(SB), $0-8\n\t// why\n\tMOVQ   a+0(FP), AX\n\tXORL   CX, CX\n\nloop:\n\tINCQ CX // count\n\tCMPQ CX, AX\n\tJLT  loop\n\tRET\n"
		want  = "TEXT ·f(SB), $0-8\n\t// why\n\tMOVQ a+0(FP), AX; XORL CX, CX\n\nloop:\n\tINCQ CX // count\n\tCMPQ CX, AX; JLT loop; RET\n"
	)
	if got := string(compact([]byte(loose))); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
