// Compare measures Edgewise side by side with DGL, PyTorch, MKL, FBGEMM,
// torch_sparse, GraphBLAS, PyG, SciPy and pandas, which it installs with micromamba on first use.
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

	"github.com/edgewise/edgewise/internal/workload/synthetic"
)

type settings struct {
	graphs          []synthetic.Spec
	cases           []benchCase
	groups          []group
	rounds, threads int
	envs, out, cora string
	inferFrom       string
	hugePages       bool
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	s, err := parseFlags()
	if err == nil && s.inferFrom != "" {
		err = printPeaks(ctx, s.inferFrom)
	} else if err == nil {
		err = run(ctx, s)
	}
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func parseFlags() (s settings, err error) {
	graphs := flag.String("graphs", "small,citation,social,retail", "graphs to run on")
	pattern := flag.String("cases", "", "regular expression that selects cases by name")
	widths := flag.String("widths", "", "widths at which to take copy_u_sum, in place of the usual kernels")
	flag.IntVar(&s.rounds, "rounds", 5, "turns that each contestant gets")
	flag.IntVar(&s.threads, "threads", runtime.GOMAXPROCS(0), "threads for everyone")
	flag.StringVar(&s.envs, "envs", filepath.Join(".cache", "peers"), "folder of the Python environments")
	flag.StringVar(&s.out, "out", filepath.Join(".cache", "compare"), "folder for comparison.md and comparison.svg")
	flag.BoolVar(&s.hugePages, "peer-huge-pages", true, "make glibc give the peers huge pages, as Edgewise's arrays have")
	flag.StringVar(&s.cora, "cora", "", "folder of the Cora data set, without which its cases are left out")
	flag.StringVar(&s.inferFrom, "infer-from", "", "used by the comparison itself, to measure memory in a fresh process")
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
	unselected := func(c benchCase) bool { return !selects.MatchString(c.name) || c.needsCora && s.cora == "" }
	if s.cases = slices.DeleteFunc(slices.Clone(cases), unselected); *widths != "" {
		if s.cases, err = casesAt(*widths); err != nil {
			return s, err
		}
	}
	for _, g := range groups() {
		if g.cases = slices.DeleteFunc(slices.Clone(g.cases), unselected); len(g.cases) > 0 && *widths == "" {
			s.groups = append(s.groups, g)
		}
	}
	if len(s.cases) == 0 {
		s.graphs = nil
	}
	if len(s.cases)+len(s.groups) == 0 || s.rounds < 1 || s.threads < 1 {
		return s, errors.New("nothing to run: want a case that matches, and at least one round and thread")
	}
	s.envs, err = filepath.Abs(s.envs)
	return s, err
}

func run(ctx context.Context, s settings) (err error) {
	a := &arena{settings: s, servers: map[string]*server{}, remarks: map[string]string{}}
	r := report{settings: s, cells: map[string][]cell{}, versions: map[string]string{}, remarks: a.remarks}
	defer func() { err = cmp.Or(err, a.close()) }()
	done, total := 0, len(s.graphs)*len(s.cases)
	for _, g := range s.groups {
		total += len(g.cases)
	}
	measure := func(c benchCase, graph string, isLarge bool) error {
		result, err := a.measureCase(ctx, c)
		if err != nil {
			return fmt.Errorf("%s %s: %w", graph, c.name, err)
		}
		r.cells[c.name] = append(r.cells[c.name], result)
		done++
		log.Printf("%3d/%d %-8s %-42s %s", done, total, graph, c.name, result)
		if err := r.noteVersions(a); err != nil || !isLarge {
			return err
		}
		return a.close()
	}
	for _, g := range s.groups {
		for _, c := range g.cases {
			c.script = g.script
			if err := measure(c, "", c.weighsMemory || g.hasMean); err != nil {
				return err
			}
		}
	}
	for _, spec := range s.graphs {
		sorted, unsorted := edges{Spec: spec}, edges{Spec: spec}
		sorted.src, sorted.dst = spec.Sorted()
		unsorted.src, unsorted.dst = spec.Unsorted()
		for _, c := range s.cases {
			c.script, c.prepare = "kernels", map[bool]edges{false: sorted, true: unsorted}[c.unsorted].prepareKernel
			if err := measure(c, spec.Name, c.isLargeOn(spec)); err != nil {
				return err
			}
		}
	}
	return r.write()
}
