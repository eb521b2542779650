package templates

import (
	"fmt"
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/sched"
	"github.com/edgewise/edgewise/internal/frontend/aten"
	"github.com/edgewise/edgewise/internal/tensor"
)

// This file writes a model's sweep as a function that takes one task through the sweep's stages.

// sweepWriter writes one sweep.
type sweepWriter struct {
	indexWriter
	*flow.Sweep
	step flow.Step
	// by is a value that the sweep folds into, or nil if it folds nothing.
	by *flow.Value
	// links lists the arrays that a layer hands from one sweep to the next.
	links []int

	// isDeclared marks the values of scratch that have a variable.
	isDeclared map[int]bool
	// awaited lists the arrays that folds have written since the latest wait for their results.
	awaited []int
	// These are the sums of a sweep.Over.
	scratch, folds, totals tensor.Size
	values                 int
}

func isFolded(v flow.Value) bool { return v.Place == flow.Folded }

func isTable(v flow.Value) bool { return v.Place == flow.Table }

func (w *runWriter) sweepStep(g *jen.Group, step int) {
	w.callSweep(g, "Run", w.addMember(fmt.Sprint("sweep", step), fromSweep("Sweep"), "").address(), step, nil)
}

func (w *runWriter) layerSteps(g *jen.Group, folds, rows int) {
	layer := w.addMember(fmt.Sprint("layer", folds), fromSweep("Layer"), "")
	links := w.Steps[folds].Sweep.Links
	w.callSweep(g, "Prepare", layer.address().Dot("Folds"), folds, links)
	g.Line()
	w.callSweep(g, "Prepare", layer.address().Dot("Rows"), rows, links)
	g.Add(layer.code()).Dot("Run").Call(w.length(w.widthOf(links)))
}

// widthOf adds up the widths of some arrays' rows.
func (w *runWriter) widthOf(arrays []int) (width tensor.Size) {
	for _, array := range arrays {
		width = width.Plus(tensor.Count(w.Nodes[array].Inner()))
	}
	return width
}

// callSweep writes all that a sweep needs, and hands its body to a function of package sweep.
func (w *runWriter) callSweep(g *jen.Group, function string, home *jen.Statement, step int, links []int) {
	s := &sweepWriter{indexWriter: indexWriter{runWriter: w}, step: w.Steps[step], links: links}
	s.Sweep = s.step.Sweep
	s.isDeclared = map[int]bool{}
	if i := slices.IndexFunc(s.Values, isFolded); i >= 0 {
		s.by = &s.Values[i]
	}
	body := jen.Func().Params(w.receiver(), jen.Id("t").Op("*").Add(fromSweep("Task"))).BlockFunc(func(g *jen.Group) {
		for i, stage := range s.Stages {
			s.await(g, stage)
			g.Comment(aten.Printable(w.Notes[step][i]))
			s.stage(g, stage)
		}
	})
	over := s.over()

	enter(g, s.step.Where)
	w.whenChanged(g, s.statements...)
	w.provide(g, s.step.Out...)
	// The two sweeps of a layer share a method.
	name := "rows"
	if s.by != nil {
		name = "groups"
	}
	g.Id(name).Op(":=").Add(over)
	g.Add(fromSweep(function)).Call(jen.Id("r"), home, jen.Id(name), body)
}

func (s *sweepWriter) over() *jen.Statement {
	all := fields{field("Rows", s.size(s.Rows))}
	if s.by != nil {
		all = append(all, field("By", s.sorted(*s.by).address()))
	}
	return fromSweep("Over").Values(all.
		with(true, "Type", typeName(s.step.Type)).
		with(true, "Touches", s.length(s.touches())).
		with(s.IsPlain, "IsPlain", jen.True()).
		with(!s.IsPlain, "Work", s.length(s.work())).
		with(s.scratch != nil, "Scratch", s.length(s.scratch)).
		with(s.folds != nil, "Folds", s.length(s.folds)).
		with(s.totals != nil, "Totals", s.length(s.totals)).
		with(s.values > 0, "Values", jen.Lit(s.values)).
		with(slices.ContainsFunc(s.Values, isTable), "HasTable", jen.True())...)
}

// touches adds up the rows that the sweep meets at each position. Shared rows and tables stay in the cache.
func (s *sweepWriter) touches() (elements tensor.Size) {
	elements = s.scratch
	for _, v := range s.Values {
		// A plain fold writes so few rows that only the gathered ones count.
		if v.Place == flow.Own || v.Place == flow.Picked || v.Place == flow.Folded && !s.IsPlain {
			elements = elements.Plus(s.symbolic(v.Width))
		}
	}
	return elements
}

// work counts the multiply-adds for each position.
func (s *sweepWriter) work() (work tensor.Size) {
	for _, stage := range s.Stages {
		switch {
		case stage.Op == program.Outer:
			work = work.Plus(s.symbolic(s.Values[stage.Out.Value].Width))
		case stage.Op.IsProduct():
			work = work.Plus(s.symbolic(s.Values[stage.In[1].Value].Width).Times(s.perHead(stage, stage.Out)))
		default:
			work = work.Plus(s.count(stage.Dims).Times(tensor.Fixed(sched.MultiplyAddsPerElement)))
		}
	}
	return work
}

// await ends a round for the pieces of hubs, if a stage reads the result of one of the round's folds.
func (s *sweepWriter) await(g *jen.Group, stage flow.Stage) {
	isAwaited := func(use flow.Use) bool {
		v := s.Values[use.Value]
		return v.Place != flow.Scratch && slices.Contains(s.awaited, v.Array)
	}
	if slices.ContainsFunc(stage.In, isAwaited) {
		g.If(jen.Id("t").Dot("AwaitsFolds").Call()).Block(jen.Return())
		s.awaited = nil
	}
}

// declareScratch gives a variable to a value of scratch, before the first stage that writes the value.
func (s *sweepWriter) declareScratch(g *jen.Group, value int) {
	v := s.Values[value]
	if v.Place != flow.Scratch || s.isDeclared[value] {
		return
	}
	s.isDeclared[value] = true
	if v.Home != value {
		g.Add(scratchName(value)).Op(":=").Add(scratchName(v.Home))
	} else {
		g.Add(scratchName(value)).Op(":=").Add(s.newScratch(s.symbolic(v.Width)))
	}
}

func scratchName(value int) *jen.Statement { return jen.Id(fmt.Sprint("t", value)) }

func (s *sweepWriter) newScratch(width tensor.Size) *jen.Statement {
	s.scratch = s.scratch.Plus(width)
	s.values++
	return jen.Id("t").Dot("Scratch").Call(s.length(width))
}

// rows writes an operand of a stage.
func (s *sweepWriter) rows(use flow.Use, isOutput bool) *jen.Statement {
	v := s.Values[use.Value]
	t := jen.Id("t")
	var rows *jen.Statement
	switch {
	case v.Place == flow.Scratch:
		rows = scratchName(use.Value)
	case v.Place == flow.Shared:
		rows = fromSweep("Shared").Call(t, s.array(v.Array))
	case v.Place == flow.Own:
		rows = fromSweep("Own").Call(t, s.array(v.Array), s.size(v.Stride))
	case v.Place == flow.Folded && isOutput:
		rows = fromSweep("Folded").Call(t, s.array(v.Array), s.size(v.Stride))
	case v.Place == flow.Ranked || v.Place == flow.Sorted || v.HoldsRanks || isOutput:
		s.refuse("the stages of a gradient")
		return jen.Nil()
	default:
		rows = fromSweep("Picked").Call(t, s.array(v.Array), s.size(v.Stride), s.stream(v, s.by))
	}
	if link := slices.Index(s.links, v.Array); link >= 0 && v.Place != flow.Scratch {
		rows = jen.Id("t").Dot("Link").Call(rows, s.length(s.widthOf(s.links[:link])))
	}
	if offset := s.symbolic(v.Offset).Plus(s.symbolic(use.Offset)); offset != nil {
		rows.Dot("From").Call(s.length(offset))
	}
	return rows
}

// isFinal reports whether a stage's output is an array whose memory nothing else in the sweep touches.
func (s *sweepWriter) isFinal(stage flow.Stage) bool {
	out := s.Values[stage.Out.Value]
	uses := 0
	for _, other := range s.Stages {
		for _, use := range append(slices.Clip(other.In), other.Out) {
			if v := s.Values[use.Value]; v.Place != flow.Scratch && s.Arrays[v.Array].Slot == s.Arrays[out.Array].Slot {
				uses++
			}
		}
	}
	return out.Place != flow.Scratch && uses == 1
}

func (s *sweepWriter) stage(g *jen.Group, stage flow.Stage) {
	s.declareScratch(g, stage.Out.Value)
	written := s.Values[stage.Out.Value]
	out := s.rows(stage.Out, true)
	var in []jen.Code
	for _, use := range stage.In {
		in = append(in, s.rows(use, false))
	}
	call := func(method string, first ...jen.Code) {
		g.Id("t").Dot(method).Call(slices.Concat([]jen.Code{s.planned(stage)}, first, in)...)
	}
	if s.isFinal(stage) && (stage.Op == program.Map || stage.Op == program.Fold) && (s.by == nil || isFolded(written)) {
		out.Dot("Final").Call()
	}

	switch {
	case stage.Op == program.Outer:
		s.outer(g, stage, out, in)
	case stage.Op.IsProduct():
		s.product(g, stage, out, in)
	case stage.Op == program.Map && written.Place == flow.Own && s.by != nil:
		// The rows are out of order, and loops write rows in order.
		from := in[0]
		if !s.isWholeCopy(stage) {
			from = jen.Id(fmt.Sprint("row", stage.Out.Value))
			g.Add(from).Op(":=").Add(s.newScratch(s.symbolic(written.Width)))
			call("Map", from)
		}
		g.Id("t").Dot("Store").Call(s.size(written.Width), out, from)
	case stage.Op == program.Map:
		call("Map", out)
	case stage.Op == program.Flat:
		call("Flat", out)
	case stage.Op == program.Accumulate:
		call("Accumulate", s.size(written.Width), out)
	case stage.Op == program.Fold:
		s.folds = s.folds.Plus(s.symbolic(written.Width))
		s.awaited = append(s.awaited, written.Array)
		call("Fold", out)
	case stage.Op == program.Total:
		s.addTotal(written)
		call("Total", s.size(written.Width), out)
	default:
		s.refuse("the stages of a gradient")
	}
}

func (s *sweepWriter) addTotal(v flow.Value) {
	s.totals = s.totals.Plus(s.symbolic(v.Width))
	s.values++
}

// isWholeCopy reports whether a stage only copies one run, from a row of the same type.
func (s *sweepWriter) isWholeCopy(stage flow.Stage) bool {
	loop := s.Loops[stage.Kernel]
	isCopy := len(loop.Formula.Args) == 0 && !loop.Formula.Uniform && !loop.ReadsHalf && !loop.WritesHalf
	return isCopy && len(stage.Dims) == 1 && stage.Dims[0].Equal(s.Values[stage.Out.Value].Width)
}

// planned returns the address of a stage's calls. Loading plans those of a fixed shape, once for all sweeps.
func (s *sweepWriter) planned(stage flow.Stage) *jen.Statement {
	var changes flow.Changes
	list := func(sizes []flow.Size) *jen.Statement {
		for _, size := range sizes {
			for _, atom := range s.symbolic(size).Atoms() {
				changes |= atom.DependsOn | flow.Once
			}
		}
		return jen.Values(s.sizes(sizes)...)
	}
	layout := fields{field("Loop", jen.Id(loopName(stage.Kernel))), field("Type", typeName(s.step.Type))}.
		with(true, "Shape", jen.Index().Int().Add(list(stage.Dims))).
		withNumber("Fill", stage.Fill).
		with(stage.Averages, "Averages", jen.True())
	if len(stage.Dims) > 1 {
		strides := []jen.Code{list(stage.Out.Strides)}
		for _, use := range stage.In {
			strides = append(strides, list(use.Strides))
		}
		layout = append(layout, field("Strides", jen.Index().Index().Int().Values(strides...)))
	}
	literal := fromSweep("Layout").Values(layout...)

	name := fmt.Sprint("stage", stage.Kernel)
	if changes != 0 {
		m := s.addMember(name, fromSweep("Stage"), "")
		s.add(s.changesOf(changes), "Cover", m.address(), literal)
		return m.address()
	}
	key := literal.GoString()
	if s.stages[key] == nil {
		s.stages[key] = s.addMember(name, fromSweep("Stage"), "")
		s.plans = append(s.plans, jen.Id("r").Dot("Cover").Call(s.stages[key].address(), literal))
	}
	m := s.stages[key]
	m.isShared = m.isShared || !s.isLoading
	return m.address()
}

func loopName(number int) string { return fmt.Sprint("model_stage", number) }
