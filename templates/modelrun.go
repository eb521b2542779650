package templates

import (
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/frontend/aten"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/lower"
)

// This file writes one program of a model as Go: a struct with its arrays, and a method for each of its steps.

const sweepPath = module + "/internal/core/sweep"

func fromSweep(name string) *jen.Statement { return jen.Qual(sweepPath, name) }

// runWriter writes the model's program, or its fallback.
type runWriter struct {
	modelWriter
	*lower.Compiled
	// prefix starts the names of the program's types.
	prefix string

	names   namespace
	members []*member
	// arrays and lengths hold the members of arrays by their numbers, and edges those of the graphs.
	arrays, lengths, edges map[int]*member
	// isConstant marks the arrays that loading writes, and isLoading is true while its steps are being written.
	isConstant map[int]bool
	isLoading  bool

	indices map[string]*member
	stages  map[string]*member
	// plans has the statement that readies each stage of a fixed shape.
	plans []jen.Code
	// unsupported is the first error for a step that a generated package has no code for.
	unsupported error
}

// method is a sweep, a layer's two sweeps, or some neighbouring steps that are no sweeps.
type method struct {
	name  string
	steps []int
}

func (m modelWriter) newRunWriter(p *lower.Compiled, prefix string) *runWriter {
	w := &runWriter{modelWriter: m, Compiled: p, prefix: prefix, names: newMembers()}
	w.arrays = map[int]*member{}
	w.lengths = map[int]*member{}
	w.edges = map[int]*member{}
	w.isConstant = map[int]bool{}
	w.stages = map[string]*member{}
	for _, weight := range m.Weights {
		w.isConstant[weight.Node.Position] = true
	}
	for _, s := range p.Steps {
		for _, out := range s.Out {
			w.isConstant[out] = w.changesOf(s.DependsOn) == flow.Once
		}
	}
	// A step that sets a length must know that some later step reads it.
	for _, atom := range w.atoms() {
		w.lengthMember(atom)
	}
	return w
}

func (w *runWriter) runType() *jen.Statement { return jen.Id(w.prefix + "run") }

func (w *runWriter) constantsType() *jen.Statement { return jen.Id(w.prefix + "constants") }

// atoms lists the integers that any size may be made of.
func (w *runWriter) atoms() (atoms []*tensor.Node) {
	add := func(sizes ...flow.Size) {
		for _, size := range sizes {
			atoms = append(atoms, w.symbolic(size).Atoms()...)
		}
	}
	for _, a := range w.Arrays {
		add(a.Dims...)
	}
	for _, s := range w.Steps {
		for _, v := range s.In {
			add(slices.Concat(v.Dims, v.Strides, []flow.Size{v.Offset})...)
		}
		for i := 0; s.Sweep != nil && i < len(s.Sweep.Lengths); i++ {
			atoms = append(atoms, w.Nodes[s.Sweep.Lengths[i]])
		}
	}
	slices.SortFunc(atoms, tensor.ByID)
	return slices.Compact(atoms)
}

// changesOf leaves out the weights, which never change. What then depends on nothing is done once, by loading.
func (w *runWriter) changesOf(all flow.Changes) flow.Changes {
	if all.IsEachRun() {
		return flow.Always
	}
	var changes flow.Changes
	for _, input := range w.varying {
		changes |= all & flow.ChangeOf(input.Position)
	}
	if changes == 0 {
		return flow.Once
	}
	return changes
}

// statement is code that runs only after some changes.
type statement struct {
	changes flow.Changes
	code    jen.Code
}

// whenChanged writes statements, and puts the neighbours that follow the same changes into one block.
func (w *runWriter) whenChanged(g *jen.Group, all ...statement) {
	for len(all) > 0 {
		changes := all[0].changes
		var block []jen.Code
		for ; len(all) > 0 && all[0].changes == changes; all = all[1:] {
			block = append(block, all[0].code)
		}
		if changes != flow.Always && !w.isLoading {
			g.If(jen.Id("r").Dot("Changed").Call(w.changeNames(changes))).Block(block...)
			continue
		}
		for _, code := range block {
			g.Add(code)
		}
	}
}

// changesOfStep tests a guard in each run, since only a run can fall back.
func (w *runWriter) changesOfStep(s flow.Step) flow.Changes {
	if s.Op == flow.Guard {
		return flow.Always
	}
	return w.changesOf(s.DependsOn)
}

// methods groups the steps that loading runs, or else the others.
func (w *runWriter) methods() (all []*method) {
	var before flow.Step
	for i, s := range w.Steps {
		if (w.changesOfStep(s) == flow.Once) != w.isLoading {
			continue
		}
		endsLayer := before.Sweep != nil && before.Sweep.Links != nil
		if len(all) == 0 || !endsLayer && (before.Sweep != nil || s.Sweep != nil) {
			all = append(all, new(method))
		}
		last := all[len(all)-1]
		last.steps = append(last.steps, i)
		before = s
	}
	for _, m := range all {
		m.name = w.names.add(w.nameOf(m))
	}
	return all
}

// nameOf names a method after what it does, and after its module.
func (w *runWriter) nameOf(m *method) string {
	first := w.Steps[m.steps[0]]
	path, _, _ := strings.Cut(first.Where, " (")
	switch {
	case w.isLoading:
		return "load " + path
	case first.Sweep == nil:
		return "prepare " + path
	case slices.ContainsFunc(first.Sweep.Values, isFolded):
		return "aggregate " + path
	}
	return "compute " + path
}

func (w *runWriter) receiver() *jen.Statement { return jen.Id("r").Op("*").Add(w.runType()) }

// phase returns the calls of the methods of loading or of a run, and the methods themselves.
func (w *runWriter) phase(isLoading bool) (calls []statement, declarations []jen.Code) {
	w.isLoading = isLoading
	// Loading has a run of its own, whose indices no other run has.
	w.indices = map[string]*member{}
	for _, m := range w.methods() {
		call := statement{flow.Always, jen.Id("r").Dot(m.name).Call()}
		if first := w.Steps[m.steps[0]]; first.Sweep != nil {
			call.changes = w.changesOfStep(first)
		}
		calls = append(calls, call)
		body := jen.BlockFunc(func(g *jen.Group) { w.methodBody(g, m) })
		declarations = append(declarations, jen.Line().Func().Params(w.receiver()).Id(m.name).Params().Add(body))
	}
	return calls, declarations
}

// declareForward writes what each run does.
func (w *runWriter) declareForward(f *jen.File) {
	calls, methods := w.phase(false)
	f.Comment("forward computes the outputs. It skips the steps whose inputs are those of the run before.")
	f.Func().Params(w.receiver()).Id("forward").Params().BlockFunc(func(g *jen.Group) { w.whenChanged(g, calls...) })
	for _, m := range methods {
		f.Add(m)
	}
	w.declareBind(f)
	w.declareRun(f)
}

// declareLoad writes what happens once for a model's weights, and then the types. It follows declareForward.
func (w *runWriter) declareLoad(f *jen.File) {
	calls, methods := w.phase(true)
	cpu := jen.Id("cpu").Op("*").Add(fromSweep("CPU"))
	weights := jen.Id("weights").Index().Index().Byte()
	made := jen.Params(jen.Op("*").Add(w.constantsType()), jen.Error())
	f.Commentf("%sload does all that depends only on the program and the weights.", w.prefix)
	f.Func().Id(w.prefix+"load").Params(cpu, weights).Add(made).BlockFunc(func(g *jen.Group) {
		g.Id("constants").Op(":=").New(w.constantsType())
		g.Id("r").Op(":=").Op("&").Add(w.runType()).Values(w.constantsType().Op(":").Id("constants"))
		g.Id("r").Dot("Begin").Call(jen.Qual("context", "Background").Call(), jen.Id("cpu"), jen.Lit(0))
		for i, weight := range w.DistinctWeights() {
			array := weight.Node.Position
			if w.arrays[array] != nil || w.lengths[array] != nil {
				elements := fromSweep("Elements").Types(goType(weight.Node.Storage))
				g.Add(w.array(array)).Op("=").Add(elements).Call(jen.Id("weights").Index(jen.Lit(i)))
				w.setLength(g, array)
			}
		}
		for _, plan := range w.plans {
			g.Add(plan)
		}
		w.whenChanged(g, calls...)
		g.Return(jen.Id("constants"), jen.Id("r").Dot("End").Call())
	})
	for _, m := range methods {
		f.Add(m)
	}
	w.declareTypes(f)
}

func (w *runWriter) methodBody(g *jen.Group, m *method) {
	switch first := w.Steps[m.steps[0]]; {
	case first.Sweep == nil:
		w.plainSteps(g, m.steps)
	case len(m.steps) == 1:
		w.sweepStep(g, m.steps[0])
	default:
		w.layerSteps(g, m.steps[0], m.steps[1])
	}
}

func enter(g *jen.Group, where string) { g.Id("r").Dot("Enter").Call(jen.Lit(where)) }

// provide gives a step's results their memory.
func (w *runWriter) provide(g *jen.Group, arrays ...int) {
	for _, number := range arrays {
		g.Add(w.provision(number))
	}
}

func (w *runWriter) provision(number int) *jen.Statement {
	args := []jen.Code{jen.Id("r"), w.arrayMember(number).address()}
	shape := w.sizes(w.Arrays[number].Dims)
	if w.isLoading {
		return fromSweep("Allocate").Call(append(args, shape...)...)
	}
	return fromSweep("Provide").Call(slices.Concat(args, []jen.Code{jen.Lit(w.Arrays[number].Slot)}, shape)...)
}

// setLength notes the element of an array that sizes are made of.
func (w *runWriter) setLength(g *jen.Group, array int) {
	if length := w.lengths[array]; length != nil {
		g.Add(length.code()).Op("=").Add(fromSweep("Length")).Call(w.array(array))
	}
}

// declareTypes writes the run and the constants. All steps must have been written.
func (w *runWriter) declareTypes(f *jen.File) {
	list := func(g *jen.Group, isShared bool) {
		for _, m := range w.members {
			if m.isShared != isShared {
				continue
			}
			if declared := g.Id(m.name).Add(m.kind); m.comment != "" {
				declared.Comment(aten.Printable(m.comment))
			}
		}
	}
	f.Commentf("%sconstants holds what depends on the weights alone. All runs share it.", w.prefix)
	f.Type().Add(w.constantsType()).StructFunc(func(g *jen.Group) {
		g.Id("idle").Add(fromFlow("Pool")).Types(jen.Op("*").Add(w.runType())).Line()
		list(g, true)
	})
	f.Commentf("%srun holds the memory of one run at a time.", w.prefix)
	f.Type().Add(w.runType()).StructFunc(func(g *jen.Group) {
		g.Add(fromSweep("State"))
		g.Op("*").Add(w.constantsType()).Line()
		list(g, false)
	})
}
