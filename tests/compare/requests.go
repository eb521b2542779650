package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/internal/workload/exchange"
	"github.com/edgewise/edgewise/internal/workload/requests"
)

// A form is one of our contestants in a case with requests.
type form struct {
	// call is one of the ways to call a model that package requests names.
	call string
	// callers is the number of goroutines with a thread each. With 0, one goroutine has all the threads.
	callers int
}

func (f form) name() string {
	if f.callers == 0 {
		return us + " " + f.call
	}
	return fmt.Sprintf("%s %s × %d", us, f.call, f.callers)
}

var calls = []string{requests.ModelRun, requests.SessionRun, requests.GeneratedPackage}

// requestCase is a model of the zoo on requests of about so many nodes.
func requestCase(kind string, width, nodes int) benchCase {
	c := benchCase{
		Case:  workload.Case{Kernel: exportName(kind, width)},
		row:   fmt.Sprintf("%s, %d", kind, width),
		nodes: nodes, column: fmt.Sprint(nodes, " nodes"),
		turn: 30 * time.Millisecond, calls: 3,
		peers: []peer{onnx, onnxSerial, aoti, aotiSerial, pyg, pygSerial},
	}
	if kind == "molecules" {
		c.row = fmt.Sprint("molecule, ", width)
		c.column = "64 molecules"
	}
	c.name = c.row + ", " + c.column
	if slices.Contains(layerKinds, kind) {
		c.peers = append(c.peers, pygSparse)
	}
	for _, call := range calls {
		c.forms = append(c.forms, form{call: call})
	}
	return c
}

func requestGroup() group {
	const atomsInBatch = 64 * 25
	g := group{
		name: "requests", title: "Another graph in every call", script: "serving",
		hasMean: true, alsoWithout: aoti.name,
	}
	for _, call := range calls {
		g.columns = append(g.columns, column{title: call, contestant: form{call: call}.name()})
	}
	for _, nodes := range []int{40, 1600} {
		c := requestCase("molecule", 96, nodes)
		c.row = ""
		c.isDetailed = true
		g.cases = append(g.cases, c)
	}
	for _, kind := range []string{"molecule", "equivariant", "gcn", "sage", "gat", "gin", "shop"} {
		for _, width := range []int{32, 64, 128} {
			for _, nodes := range []int{30, 300, 3000} {
				g.cases = append(g.cases, requestCase(kind, width, nodes))
			}
			if kind == "molecule" {
				g.cases = append(g.cases, requestCase("molecules", width, atomsInBatch))
			}
		}
	}
	return g
}

func callerGroup() group {
	g := group{name: "callers", title: "Two goroutines with a thread each, against one", hasMean: true}
	var forms []form
	for _, call := range calls {
		one := form{call, 1}
		two := form{call, 2}
		forms = append(forms, one, two)
		g.columns = append(g.columns, column{title: call, contestant: two.name(), against: one.name()})
	}
	g.cases = []benchCase{requestCase("molecule", 96, 40), requestCase("sage", 64, 30), requestCase("gat", 64, 300)}
	for i, c := range g.cases {
		g.cases[i] = benchCase{name: c.name + ", two callers", Case: c.Case, nodes: c.nodes, forms: forms}
	}
	return g
}

// prepareForms is prepareOurs for a case with requests. All forms run in one process, which lasts for all cases.
func (a *arena) prepareForms(
	ctx context.Context, c benchCase, folder string,
) (map[string]timer, exchange.Reply, error) {
	s, err := a.server(ctx, requestServer)
	if err != nil {
		return nil, exchange.Reply{}, err
	}
	timers := map[string]timer{}
	var prepared exchange.Reply
	var garbage []string
	for _, f := range c.forms {
		r := exchange.Request{
			Action: "prepare", Peer: f.name(), Folder: folder, Exports: a.exports(), Kernel: c.Kernel, Nodes: c.nodes,
			Form: f.call, Callers: f.callers, Threads: a.threads, Seconds: c.turnLength().Seconds(), Calls: c.calls,
		}
		if f.callers > 0 {
			r.Threads = 1
		}
		prepared, err = s.ask(r)
		if err != nil {
			return nil, prepared, err
		}
		if err := c.checkDistance(f.name(), prepared.Distance); err != nil {
			return nil, prepared, err
		}
		garbage = append(garbage, fmt.Sprintf("%s %.0f B in %.0f", f.call, prepared.Bytes, prepared.Allocations))
		r.Action = "time"
		timers[f.name()] = func() ([]float64, error) {
			answer, err := s.ask(r)
			return answer.Seconds, err
		}
	}
	if c.isDetailed {
		a.remarks[c.name] = "a call's garbage and allocations: " + strings.Join(garbage, ", ")
	}
	return timers, prepared, nil
}
