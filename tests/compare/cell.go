package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/internal/workload/exchange"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
)

const (
	us = "Edgewise"
	// A peer that is this much slower than the fastest in the first round sits out the others.
	hopeless = 2.0
)

// cell holds the median seconds of each contestant, for one case on one graph.
type cell map[string]float64

func (c cell) fastestPeer() string { return c.fastest(false) }

// fastest returns the fastest of our contestants, whose names start with ours, or else of the others.
func (c cell) fastest(isOurs bool) string {
	fastest := ""
	for name, seconds := range c {
		if strings.HasPrefix(name, us) == isOurs && (fastest == "" || seconds < c[fastest]) {
			fastest = name
		}
	}
	return fastest
}

func (c cell) speedUp(peer string) float64 { return c[peer] / c[us] }

// edges is a graph as everyone gets it.
type edges struct {
	synthetic.Spec
	src, dst []int32
}

// arena runs the cases of one graph.
type arena struct {
	settings
	// scratch is a folder for this run's scripts and programs.
	scratch string
	servers map[process]*server
	// versions holds the versions of the peers in each environment.
	versions map[string]string
	// contestant is the process of a delegated case. It ends with the case.
	contestant *server
	// remarks holds what else was measured of a case.
	remarks map[string]string
	// rivals holds other calls of our own, which the present case takes for its peers.
	rivals map[string]func() error
}

func (a *arena) server(ctx context.Context, p process) (*server, error) {
	if s := a.servers[p]; s != nil {
		return s, nil
	}
	s, err := a.startServer(ctx, p)
	if err != nil {
		return nil, err
	}
	a.servers[p] = s
	if p == requestServer || a.versions[p.env] != "" {
		return s, nil
	}
	answer, err := s.ask(exchange.Request{Action: "versions"})
	a.versions[p.env] = answer.Versions
	return s, err
}

// close ends the servers.
func (a *arena) close() (err error) {
	for p, s := range a.servers {
		err = errors.Join(err, s.stop())
		delete(a.servers, p)
	}
	return err
}

// measure checks that everyone agrees, and then lets them take turns.
func (a *arena) measure(ctx context.Context, c benchCase) (result cell, err error) {
	folder, err := os.MkdirTemp("", "edgewise-compare")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, a.stopContestant(), os.RemoveAll(folder)) }()
	a.rivals = map[string]func() error{}
	debug.FreeOSMemory()
	ours, prepared, err := a.prepareOurs(ctx, c, folder)
	if err != nil {
		return nil, err
	}
	nodes := prepared.Nodes
	if c.weighsMemory {
		if a.remarks[c.name], err = a.weigh(ctx, c, folder, nodes); err != nil {
			return nil, err
		}
	}
	result, medians := cell{}, map[string][]float64{}
	note := func(name string, seconds []float64) {
		medians[name] = append(medians[name], median(seconds)/float64(max(prepared.Repeats, 1)))
		result[name] = median(medians[name])
	}
	if len(c.peers) == 0 {
		return result, cmp.Or(a.takeTurns(c, ours, nil, result, note), a.forget(false))
	}
	together := len(c.peers)
	if c.isHeavy {
		together = 1
	}
	for peers := range slices.Chunk(c.peers, together) {
		for _, p := range peers {
			if err := a.preparePeer(ctx, c, nodes, p, folder); err != nil {
				return nil, err
			}
		}
		if err := cmp.Or(a.takeTurns(c, ours, peers, result, note), a.forget(c.isHeavy)); err != nil {
			return nil, err
		}
	}
	return result, nil
}

// A timer repeats a call for one turn, and returns the seconds that the calls took.
type timer func() ([]float64, error)

func (c benchCase) timerOf(call func() error) timer {
	return func() ([]float64, error) {
		times, err := workload.Repeat(max(c.calls, 1), c.turnLength(), call)
		if err != nil {
			return nil, err
		}
		return []float64{workload.Median(times).Seconds()}, nil
	}
}

// prepareOurs prepares Edgewise's side of a case, and lets its autotuners settle as the peers may finish compiling.
func (a *arena) prepareOurs(ctx context.Context, c benchCase, folder string) (map[string]timer, exchange.Reply, error) {
	if len(c.forms) > 0 {
		return a.prepareForms(ctx, c, folder)
	}
	if c.delegate != nil {
		prepared, err := c.delegate(ctx, a, c, folder)
		takeTurn := func() ([]float64, error) {
			answer, err := a.askContestant(ctx, c, exchange.Request{Action: "time", Seconds: c.turnLength().Seconds()})
			return answer.Seconds, err
		}
		return map[string]timer{us: takeTurn}, prepared, err
	}
	ours, nodes, err := c.prepare(ctx, a, c, folder)
	calls := maps.Clone(a.rivals)
	calls[us] = ours
	timers := map[string]timer{}
	for name, call := range calls {
		if err == nil {
			err = workload.Settle(call)
		}
		timers[name] = c.timerOf(call)
	}
	return timers, exchange.Reply{Nodes: nodes}, err
}

func (a *arena) takeTurns(
	c benchCase, timers map[string]timer, peers []peer, result cell, note func(name string, seconds []float64),
) error {
	for round := range a.rounds {
		for name, takeTurn := range timers {
			seconds, err := takeTurn()
			if err != nil {
				return err
			}
			note(name, seconds)
		}
		for _, p := range peers {
			if round > 0 && p.name != dgl.name && result[p.name] > hopeless*result[result.fastestPeer()] {
				continue
			}
			turn := exchange.Request{Action: "time", Peer: p.name, Seconds: c.turnLength().Seconds(), Calls: c.calls}
			answer, err := a.servers[p.process].ask(turn)
			if err != nil {
				return err
			}
			note(p.name, answer.Seconds)
		}
	}
	return nil
}

// forget makes the servers drop their arrays. They keep the memory for the next case, unless they must release it.
func (a *arena) forget(releases bool) error {
	action := "forget"
	if releases {
		action = "release"
	}
	for _, s := range a.servers {
		if _, err := s.ask(exchange.Request{Action: action}); err != nil {
			return err
		}
	}
	return nil
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// prepareKernel is benchCase.prepare for a kernel on this graph.
func (e edges) prepareKernel(ctx context.Context, a *arena, c benchCase, folder string) (call func() error, nodes int, err error) {
	g, err := graph.New(e.Nodes, e.src, e.dst)
	if err != nil {
		return nil, 0, err
	}
	if c.Kernel == buildGraph {
		count, err := ndarray.From([]float64{float64(g.NumEdges())})
		if err != nil {
			return nil, 0, err
		}
		call = func() error {
			_, err := graph.New(e.Nodes, e.src, e.dst)
			return err
		}
		files := map[string]*ndarray.Array{"result0": count}
		return call, e.Nodes, cmp.Or(exchange.SaveEdges(folder, e.src, e.dst), exchange.Save(folder, files))
	}

	run, err := c.Prepare(ctx, g, edgewise.Threads(a.threads))
	if err == nil {
		err = run.Do(ctx)
	}
	if err != nil {
		return nil, 0, err
	}
	return func() error { return run.Do(ctx) }, e.Nodes, e.save(folder, run)
}

// save leaves the edges in the folder, with the operands and the results of a kernel that has run.
func (e edges) save(folder string, run *workload.Run) error {
	files := map[string]*ndarray.Array{}
	results := []*ndarray.Array{run.Out}
	if run.GradOut != nil {
		files["grad_out"] = run.GradOut
		results = run.Grads
	}
	for prefix, arrays := range map[string][]*ndarray.Array{"operand": run.Operands, "result": results} {
		for i, array := range arrays {
			files[fmt.Sprint(prefix, i)] = array
		}
	}
	return cmp.Or(exchange.SaveEdges(folder, e.src, e.dst), exchange.Save(folder, files))
}

func (a *arena) preparePeer(ctx context.Context, c benchCase, nodes int, p peer, folder string) error {
	s, err := a.server(ctx, p.process)
	if err != nil {
		return err
	}
	answer, err := s.ask(exchange.Request{
		Action:   "prepare",
		Group:    c.script,
		Peer:     p.name,
		Folder:   folder,
		Exports:  a.exports(),
		Kernel:   c.Kernel,
		Nodes:    nodes,
		BFloat:   c.DType == ndarray.BF16,
		Backward: c.Pass != abi.Forward,
	})
	if err != nil {
		return err
	}
	return c.checkDistance(p.name, answer.Distance)
}
