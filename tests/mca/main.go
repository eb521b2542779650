// Mca models the inner loops of the NEON code with llvm-mca, which must be version 17 or later for Neoverse V2.
// It prints each loop's cycles beside the fewest that its loads or its arithmetic could take.
package main

import (
	"debug/elf"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/arch/arm64/arm64asm"
)

const module = "github.com/edgewise/edgewise"

// core has so many pipes for loads of a vector, and for arithmetic on one.
type core struct {
	name         string
	loads, maths float64
}

var cores = []core{{"neoverse-n1", 2, 2}, {"neoverse-v2", 3, 4}}

// loop is the shortest in a function that has so many sums or products, and prefetches.
type loop struct {
	title, symbol     string
	terms, prefetches int
}

var loops = []loop{
	{"sum, 64 columns", "sum_copy_lhs_vv_f32_int32_neon", 16, 5},
	{"weighted sum, 64 columns", "sum_mul_vs_gs_f32_int32_neon", 16, 5},
	{"dot, 64 columns", "map_dot_vv_go_f32_int32_neon", 19, 5},
	{"MatMul, 6 × 16 × 4", "product_f32_neon", 96, 1},
}

func main() {
	tool := flag.String("llvm-mca", "llvm-mca", "the program's `path`")
	flag.Parse()
	if err := run(*tool); err != nil {
		log.Fatal(err)
	}
}

func run(tool string) (err error) {
	folder, err := os.MkdirTemp("", "edgewise-mca")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	binary, err := build(filepath.Join(folder, "edgewise"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, binary.Close()) }()

	fmt.Println("| Loop | Core | Cycles | Bound | Ratio |\n|---|---|---|---|---|")
	for _, l := range loops {
		code, err := l.find(binary)
		if err != nil {
			return err
		}
		for _, c := range cores {
			cycles, err := c.model(tool, code)
			if err != nil {
				return err
			}
			fmt.Printf("| %s | %s | %.1f | %.1f | %.2f |\n", l.title, c.name, cycles, c.bound(code), cycles/c.bound(code))
		}
	}
	return nil
}

func build(path string) (*elf.File, error) {
	cmd := exec.Command("go", "build", "-o", path, module+"/cmd/edgewise")
	cmd.Env, cmd.Stderr = append(os.Environ(), "GOOS=linux", "GOARCH=arm64"), os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, err
	}
	return elf.Open(path)
}

func count(code []string, mnemonics ...string) (n int) {
	for _, line := range code {
		if slices.Contains(mnemonics, strings.Fields(line)[0]) {
			n++
		}
	}
	return n
}

func terms(code []string) int { return count(code, "fadd", "fmul", "fmla") }

func (l loop) matches(code []string) bool {
	return terms(code) == l.terms && count(code, "prfm") == l.prefetches
}

// find returns the loop's instructions in GNU syntax.
func (l loop) find(binary *elf.File) ([]string, error) {
	symbols, err := binary.Symbols()
	i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == module+"/generated."+l.symbol+".abi0" })
	if err != nil || i < 0 {
		return nil, errors.Join(err, fmt.Errorf("there is no function %s", l.symbol))
	}
	text, function := binary.Section(".text"), make([]byte, symbols[i].Size)
	if _, err := text.ReadAt(function, int64(symbols[i].Value-text.Addr)); err != nil {
		return nil, err
	}
	var code, shortest []string
	for word := range slices.Chunk(function, 4) {
		in, err := arm64asm.Decode(word)
		if err != nil {
			break // Padding follows the code.
		}
		code = append(code, arm64asm.GNUSyntax(in))
		if back, isBranch := in.Args[1].(arm64asm.PCRel); isBranch && in.Op == arm64asm.B && back < 0 {
			if body := code[len(code)-1+int(back)/4:]; l.matches(body) && (shortest == nil || len(body) < len(shortest)) {
				shortest = body
			}
		}
	}
	if shortest == nil {
		return nil, fmt.Errorf("%s has no loop with %d terms", l.symbol, l.terms)
	}
	return shortest, nil
}

// bound counts a pair as two loads, and a prefetch as one.
func (c core) bound(code []string) float64 {
	loads := count(code, "ldr", "ldur", "ld1r", "prfm") + 2*count(code, "ldp")
	return max(float64(loads)/c.loads, float64(terms(code))/c.maths)
}

func (c core) model(tool string, code []string) (cycles float64, err error) {
	const iterations = 1000
	cmd := exec.Command(tool, "-mtriple=aarch64", "-mcpu="+c.name, fmt.Sprint("-iterations=", iterations))
	cmd.Stdin, cmd.Stderr = strings.NewReader(strings.Join(code, "\n")), os.Stderr
	out, err := cmd.Output()
	total := regexp.MustCompile(`Total Cycles: +(\d+)`).FindSubmatch(out)
	if total == nil {
		return 0, errors.Join(err, errors.New(tool+" reports no cycles"))
	}
	cycles, err = strconv.ParseFloat(string(total[1]), 64)
	return cycles / iterations, err
}
