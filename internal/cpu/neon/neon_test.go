package neon

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/arch/arm64/arm64asm"
)

func TestEveryWordIsWhatItsCommentSays(t *testing.T) {
	word := regexp.MustCompile(`WORD \$(\w+)(?: // (.*))?`)
	seen := map[string]bool{}
	library, _ := filepath.Glob("../../../generated/*_arm64.s")
	for _, path := range append(library, "../../../examples/messages/kernels/edgewise_vector_arm64.s") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range word.FindAllStringSubmatch(string(text), -1) {
			bits, _ := strconv.ParseUint(match[1], 0, 32) // Zero does not decode.
			in, err := arm64asm.Decode(binary.LittleEndian.AppendUint32(nil, uint32(bits)))
			if got := arm64asm.GNUSyntax(in); err != nil || got != match[2] {
				t.Fatalf("%s: %s is %s (%v)", path, match[0], got, err)
			}
			seen[strings.Fields(match[2])[0]] = true
		}
	}
	for _, e := range encodings {
		if !seen[e.mnemonic] {
			t.Errorf("no kernel has %s", e.mnemonic)
		}
	}
}
