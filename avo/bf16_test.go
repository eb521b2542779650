package avo

import (
	"encoding/binary"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/arch/x86/x86asm"
)

func TestEveryRawInstructionIsWhatItsCommentSays(t *testing.T) {
	assembly, err := os.ReadFile("../generated/product_amd64.s")
	if err != nil {
		t.Fatal(err)
	}
	raw := regexp.MustCompile(`LONG +\$(\w+); WORD \$(\w+)(?: // (.*))?`)
	seen := map[string]bool{}
	for _, match := range raw.FindAllStringSubmatch(string(assembly), -1) {
		low, _ := strconv.ParseUint(match[1], 0, 32) // Zero does not decode as these instructions.
		high, _ := strconv.ParseUint(match[2], 0, 16)
		in, err := x86asm.Decode(binary.LittleEndian.AppendUint64(nil, high<<32|low)[:6], 64)
		if got := x86asm.IntelSyntax(in, 0, nil); err != nil || in.Len != 6 || got != match[3] {
			t.Fatalf("%s is %s (%v)", match[0], got, err)
		}
		seen[strings.Fields(match[3])[0]] = true
	}
	if !seen["vdpbf16ps"] || !seen["vcvtneps2bf16"] {
		t.Errorf("the products have only %v", seen)
	}
}
