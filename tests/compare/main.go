// Compare measures Edgewise side by side with DGL, PyTorch, MKL, FBGEMM,
// torch_sparse, GraphBLAS, PyG, ONNX Runtime, AOTInductor, SciPy and pandas,
// which it installs with micromamba on first use.
//
//	go run ./tests/compare -graphs small,citation -cases copy_u_max
//	go run ./tests/compare -groups requests,gradients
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
	graphs                []synthetic.Spec
	cases                 []benchCase
	groups                []group
	rounds, threads       int
	envs, work, out, cora string
	inferFrom             string
	// without selects the peers that are left out.
	without   *regexp.Regexp
	hugePages bool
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
	names := flag.String("groups", strings.Join(groupNames(), ","), "groups of cases to run")
	without := flag.String("without", "^$", "regular expression that selects peers to leave out")
	pattern := flag.String("cases", "", "regular expression that selects cases by name")
	widths := flag.String("widths", "", "widths at which to take copy_u_sum, in place of the usual kernels")
	flag.IntVar(&s.rounds, "rounds", 5, "turns that each contestant gets")
	flag.IntVar(&s.threads, "threads", runtime.GOMAXPROCS(0), "threads for everyone")
	flag.StringVar(&s.envs, "envs", filepath.Join(".cache", "peers"), "folder of the Python environments")
	flag.StringVar(&s.work, "work", filepath.Join(".cache", "work"), "folder that keeps exported and compiled models")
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
	s.without, err = regexp.Compile(*without)
	if err != nil {
		return s, err
	}
	chosen := strings.Split(*names, ",")
	for _, name := range chosen {
		if !slices.Contains(groupNames(), name) {
			return s, fmt.Errorf("unknown group %q, want some of %s", name, strings.Join(groupNames(), ", "))
		}
	}
	unselected := func(c benchCase) bool { return !selects.MatchString(c.name) || c.needsCora && s.cora == "" }
	if s.cases = slices.DeleteFunc(slices.Clone(cases), unselected); *widths != "" {
		if s.cases, err = casesAt(*widths); err != nil {
			return s, err
		}
	}
	if !slices.Contains(chosen, kernelGroup) {
		s.cases = nil
	}
	for _, g := range groups() {
		g.cases = slices.DeleteFunc(slices.Clone(g.cases), unselected)
		for i, c := range g.cases {
			g.cases[i].script = g.script
			g.cases[i].peers = s.peersOf(g, c)
		}
		if len(g.cases) > 0 && *widths == "" && slices.Contains(chosen, g.name) {
			s.groups = append(s.groups, g)
		}
	}
	if len(s.cases) == 0 {
		s.graphs = nil
	}
	if len(s.cases)+len(s.groups) == 0 || s.rounds < 1 || s.threads < 1 {
		return s, errors.New("nothing to run: want a case that matches, and at least one round and thread")
	}
	s.work, err = filepath.Abs(s.work)
	if err != nil {
		return s, err
	}
	s.envs, err = filepath.Abs(s.envs)
	return s, err
}

// peersOf returns those of a case's peers that take part, with the processes that suit the group.
func (s settings) peersOf(g group, c benchCase) (peers []peer) {
	for _, p := range c.peers {
		p.hasLargeArrays = g.script == exportedScript || g.script == messageScript
		if !s.without.MatchString(p.name) {
			peers = append(peers, p)
		}
	}
	return peers
}

func groupNames() []string {
	names := []string{kernelGroup}
	for _, g := range groups() {
		names = append(names, g.name)
	}
	return names
}

func run(ctx context.Context, s settings) (err error) {
	a := &arena{
		settings: s, servers: map[process]*server{}, versions: map[string]string{}, remarks: map[string]string{},
	}
	r := report{settings: s, cells: map[string][]cell{}, versions: a.versions, remarks: a.remarks}
	a.scratch, err = os.MkdirTemp("", "edgewise-compare")
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, a.close(), os.RemoveAll(a.scratch)) }()
	if err := os.CopyFS(a.scratch, peerScripts); err != nil {
		return err
	}
	if err := a.makeExports(ctx); err != nil {
		return err
	}
	if err := a.buildRequestServer(ctx); err != nil {
		return err
	}
	done, total := 0, len(s.graphs)*len(s.cases)
	for _, g := range s.groups {
		total += len(g.cases)
	}
	log.Printf("timing %d cells", total)
	measure := func(c benchCase, place string, isLarge bool) error {
		done++
		result, err := a.measureCase(ctx, c)
		if err != nil {
			return fmt.Errorf("%s %s: %w", place, c.name, err)
		}
		r.cells[c.name] = append(r.cells[c.name], result)
		log.Printf("%3d/%d %-8s %-42s %s", done, total, place, c.name, result)
		if !isLarge {
			return nil
		}
		return a.close()
	}
	// A group's case that fails costs only its own row of the report, and an interrupt only the rows still to come.
	var failures []error
	for _, g := range s.groups {
		for _, c := range g.cases {
			err := measure(c, g.name, c.weighsMemory)
			if ctx.Err() != nil {
				return errors.Join(ctx.Err(), r.write())
			}
			if err != nil {
				log.Print(err)
				failures = append(failures, err, a.close())
			}
		}
		if err := a.close(); err != nil {
			return err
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
	return errors.Join(append(failures, r.write())...)
}
