// Compare measures Edgewise side by side with DGL, PyTorch, MKL, FBGEMM,
// torch_sparse and SciPy, which it installs with micromamba on first use.
//
//	go run ./tests/compare -graphs small,citation -cases copy_u_max
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/synthetic"
)

type settings struct {
	graphs          []synthetic.Spec
	cases, dense    []benchCase
	rounds, threads int
	envs, out       string
	hugePages       bool
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	s, err := parseFlags()
	if err == nil {
		err = run(ctx, s)
	}
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func parseFlags() (s settings, err error) {
	graphs := flag.String("graphs", "small,citation,social,retail", "graphs to run on")
	pattern := flag.String("cases", "", "regular expression that selects cases by name")
	flag.IntVar(&s.rounds, "rounds", 5, "turns that each contestant gets")
	flag.IntVar(&s.threads, "threads", runtime.GOMAXPROCS(0), "threads for everyone")
	flag.StringVar(&s.envs, "envs", filepath.Join(".cache", "peers"), "folder of the Python environments")
	flag.StringVar(&s.out, "out", filepath.Join(".cache", "compare"), "folder for comparison.md and comparison.svg")
	flag.BoolVar(&s.hugePages, "peer-huge-pages", false, "make glibc give the peers huge pages, as Edgewise's arrays have")
	flag.Parse()

	for name := range strings.SplitSeq(*graphs, ",") {
		spec, known := synthetic.Named(name)
		if !known {
			return s, fmt.Errorf("unknown graph %q", name)
		}
		s.graphs = append(s.graphs, spec)
	}
	selects, err := regexp.Compile(*pattern)
	if err != nil {
		return s, err
	}
	unselected := func(c benchCase) bool { return !selects.MatchString(c.name) }
	s.cases, s.dense = slices.DeleteFunc(slices.Clone(cases), unselected), slices.DeleteFunc(slices.Clone(denseCases), unselected)
	if len(s.cases) == 0 {
		s.graphs = nil
	}
	if len(s.cases)+len(s.dense) == 0 || s.rounds < 1 || s.threads < 1 {
		return s, errors.New("nothing to run: want a case that matches, and at least one round and thread")
	}
	s.envs, err = filepath.Abs(s.envs)
	return s, err
}

func run(ctx context.Context, s settings) (err error) {
	r := report{settings: s, cells: map[string][]cell{}, versions: map[string]string{}}
	a := &arena{settings: s, servers: map[string]*server{}}
	defer func() { err = cmp.Or(err, a.close()) }()
	done := 0
	measure := func(c benchCase, e edges) error {
		result, err := a.measure(ctx, c, e)
		if err != nil {
			return fmt.Errorf("%s, %s: %w", c.name, e.Name, err)
		}
		r.cells[c.name] = append(r.cells[c.name], result)
		done++
		log.Printf("%2d/%d %-8s %-42s %s", done, len(s.graphs)*len(s.cases)+len(s.dense), e.Name, c.name, result)
		const manyBytes = 256 << 20
		if err := r.noteVersions(a); err != nil || e.Nodes*max(c.Heads, 1)*c.Width*c.DType.Size() <= manyBytes {
			return err
		}
		return a.close()
	}
	for _, c := range s.dense {
		if err := measure(c, edges{}); err != nil {
			return err
		}
	}
	for _, spec := range s.graphs {
		sorted, unsorted := edges{Spec: spec}, edges{Spec: spec}
		sorted.src, sorted.dst = spec.Sorted()
		unsorted.src, unsorted.dst = spec.Unsorted()
		for _, c := range s.cases {
			if err := measure(c, map[bool]edges{false: sorted, true: unsorted}[c.unsorted]); err != nil {
				return err
			}
		}
	}
	return r.write()
}
